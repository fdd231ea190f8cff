MyType = "Machine"
Name = "slot1@n1"
Serial = 37
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory

MyType = "Machine"
Name = "slot1@n2"
Serial = 74
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory

MyType = "Machine"
Name = "slot1@n3"
Serial = 10
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "nice-users.cy@example.org"

MyType = "Machine"
Name = "slot1@n4"
Serial = 47
State = "Claimed"
Cpus = 1
Memory = 1024
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
RemoteUser = "nice-users.cy@example.org"

MyType = "Machine"
Name = "slot1@n5"
Serial = 84
State = "Unclaimed"
Cpus = 1
Memory = 1024
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory

MyType = "Machine"
Name = "slot1@n6"
Serial = 20
State = "Unclaimed"
Cpus = 1
Memory = 1024
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory

MyType = "Machine"
Name = "slot1@n7"
Serial = 57
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory

MyType = "Machine"
Name = "slot1@n8"
Serial = 94
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
