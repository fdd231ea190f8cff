[ Owner = "ana"; OnePerMachine = true ]
