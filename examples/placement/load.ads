[ Owner = "ana"; Requirements = TARGET.AdjustedLoadAvg < 1 ]
[ Owner = "ana"; Requirements = TARGET.AdjustedLoadAvg < 1 ]
[ Owner = "ana"; Requirements = TARGET.AdjustedLoadAvg < 1 ]
