[ Owner = "ana"; App = "db"; AntiAffinity = TARGET.App == "db"; AntiAffinityKey = "Rack" ]
[ Owner = "ana"; App = "db"; AntiAffinity = TARGET.App == "db"; AntiAffinityKey = "Rack" ]
[ Owner = "ana"; App = "db"; AntiAffinity = TARGET.App == "db"; AntiAffinityKey = "Rack" ]
[ Owner = "ana"; App = "cache"; Affinity = TARGET.App == "db" ]
