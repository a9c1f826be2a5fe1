# lit gives these files to castir-opt.
collect_ignore = ["Inputs"]
