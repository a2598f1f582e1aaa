# Shared by every source. Columns go by name, or by position from 0; -1 is the last.
label: null        # null is the format's own label, or the evident one
features: null     # use only these columns, whatever they look like
drop: null         # leave these columns out
categorical: null  # treat these as categories, each spelling apart, even if they hold numbers
classes: null      # keep only the rows of these classes
id: null           # the column that names a row, and is no feature
group: null        # rows that share this column stay together; null takes a repeating id, false none
missing: null      # the cells that are missing, beside empty ones; null is ?, NA, N/A, NaN and null
