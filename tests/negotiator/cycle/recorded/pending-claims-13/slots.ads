MyType = "Machine"
Name = "slot1@n1"
Serial = 37
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5 * (TARGET.Owner == "eli")
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "gus@example.org"
PreemptingUser = "hal@example.org"
PreemptingRank = 0.0
PreemptingConcurrencyLimits = "db"

MyType = "Machine"
Name = "slot1@n2"
Serial = 74
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "fay@example.org"

MyType = "Machine"
Name = "slot1@n3"
Serial = 10
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5 * (TARGET.Owner == "bo")
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "gus@example.org"

MyType = "Machine"
Name = "slot1@n4"
Serial = 47
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5 * (TARGET.Owner == "eli")
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "fay@example.org"

MyType = "Machine"
Name = "slot1@n5"
Serial = 84
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5 * (TARGET.Owner == "eli")
CurrentRank = 0.0
Start = NegotiatorMatchExprShift =?= "day"
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "fay@example.org"
PreemptingUser = "hal@example.org"
PreemptingRank = 0.0

MyType = "Machine"
Name = "slot1@n6"
Serial = 20
State = "Drained"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
