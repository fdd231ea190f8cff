# A week on a pool of 1,280 cores that three departments share.

MyType = "MachineType"
Name = "node"
Count = 40
Cpus = 32
Memory = 131072

# Physics always has more to run than the pool can take, under four names.
MyType = "JobStream"
Owner = {"ana", "ben", "chen", "dora"}[Index % 4]
AccountingGroup = strcat("physics.", Owner)
Backlog = 3000
BatchSize = 100
RunTime = 3600 * (1 + 5 * Exponential)
RequestMemory = 2048

# Biology submits in office hours, from Monday to Friday.
MyType = "JobStream"
Owner = {"eli", "fay"}[random(2)]
AccountingGroup = strcat("biology.", Owner)
Hour = time() % 86400 / 3600
Weekday = (time() / 86400 + 3) % 7
Rate = Hour >= 8 && Hour < 18 && Weekday < 5 ? 3 : 0
BatchSize = 20 + random(80)
RunTime = 1800 * pow(2, Normal)
RequestCpus = 4
RequestMemory = 16384

# Chemistry starts a campaign of whole-machine jobs on Wednesday.
MyType = "JobStream"
Owner = "gus"
AccountingGroup = "chemistry.gus"
Begin = 2 * 86400
Count = 150
RunTime = 3600 * (4 + random(4.0))
RequestCpus = 32
RequestMemory = 65536
