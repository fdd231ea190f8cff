MyType = "Machine"
Name = "slot1_1@m0"
Serial = 37
State = "Claimed"
Cpus = 2
Memory = 1024
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "eli@example.org"

MyType = "Machine"
Name = "slot1_2@m0"
Serial = 74
State = "Claimed"
Cpus = 4
Memory = 1024
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 9.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "eli@example.org"

MyType = "Machine"
Name = "slot1@m0"
Serial = 10
State = "Unclaimed"
Cpus = 0
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
PartitionableSlot = true
MachineResources = "Cpus Memory"
NumDynamicSlots = 2
ChildName = {"slot1_1@m0", "slot1_2@m0"}
ChildCpus = {2, 4}
ChildMemory = {1024, 1024}
ChildCurrentRank = {0.0, 9.0}
ChildState = {"Claimed", "Claimed"}
ChildRetirementTimeRemaining = {0, 0}

MyType = "Machine"
Name = "slot1_1@m3"
Serial = 47
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 9.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "eli@example.org"

MyType = "Machine"
Name = "slot1@m3"
Serial = 84
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
PartitionableSlot = true
MachineResources = "Cpus Memory"
NumDynamicSlots = 1
ChildName = {"slot1_1@m3"}
ChildCpus = {1}
ChildMemory = {4096}
ChildCurrentRank = {9.0}
ChildState = {"Claimed"}
ChildRetirementTimeRemaining = {0}

MyType = "Machine"
Name = "slot1@n6"
Serial = 20
State = "Unclaimed"
Cpus = 1000
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = false
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
