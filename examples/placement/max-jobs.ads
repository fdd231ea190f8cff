[ Owner = "ana"; Requirements = TARGET.Machine == "node3" ]
[ Owner = "ana"; Requirements = TARGET.Machine == "node3" ]
[ Owner = "ana"; Requirements = TARGET.Machine == "node3" ]
