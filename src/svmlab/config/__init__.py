"""From a command line and `conf/` to checked settings. Only this package imports Hydra."""
