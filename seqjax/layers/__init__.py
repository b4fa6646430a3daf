"""Building blocks of models. Pure: no files, no clock, no configs."""
