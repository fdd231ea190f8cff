[ Owner = "ana"; RequestCpus = 4; CpuPlacement = "scatter"; Requirements = TARGET.Rack == "a" ]
[ Owner = "ana"; RequestCpus = 2; CpuPlacement = "pack"; Requirements = TARGET.Rack == "a" ]
