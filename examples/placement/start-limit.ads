[ Owner = "ana"; ReadsNfs = true ]
[ Owner = "ana"; ReadsNfs = true ]
[ Owner = "ana"; ReadsNfs = true ]
[ Owner = "ana" ]
