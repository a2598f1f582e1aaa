# Shared by every source. Columns go by name, or by position from 0; -1 is the last.
label: null        # null is the format's own label, or the evident one
features: null     # use only these columns, whatever they look like
drop: null         # leave these columns out
categorical: null  # treat these as categories, even if they hold numbers
classes: null      # keep only the rows of these classes
group: null        # rows that share this column's value stay on one side of any split
