MyType = "Machine"
Name = "slot1_1@m0"
Serial = 37
State = "Claimed"
Cpus = 2
Memory = 1024
SlotWeight = Cpus
Rank = 5.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "dee@example.org"

MyType = "Machine"
Name = "slot1_2@m0"
Serial = 74
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "dee@example.org"

MyType = "Machine"
Name = "slot1_3@m0"
Serial = 10
State = "Claimed"
Cpus = 2
Memory = 1024
SlotWeight = Cpus
Rank = 5.0
CurrentRank = 5.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "eli@example.org"

MyType = "Machine"
Name = "slot1_4@m0"
Serial = 47
State = "Claimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "eli@example.org"

MyType = "Machine"
Name = "slot1@m0"
Serial = 84
State = "Unclaimed"
Cpus = 1
Memory = 4096
SlotWeight = Cpus
Rank = 5.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
PartitionableSlot = true
MachineResources = "Cpus Memory"
NumDynamicSlots = 4
ChildName = {"slot1_1@m0", "slot1_2@m0", "slot1_3@m0", "slot1_4@m0"}
ChildCpus = {2, 1, 2, 1}
ChildMemory = {1024, 4096, 1024, 4096}
ChildCurrentRank = {0.0, 0.0, 5.0, 0.0}
ChildState = {"Claimed", "Claimed", "Claimed", "Claimed"}
ChildRetirementTimeRemaining = {0, 0, 0, 0}

MyType = "Machine"
Name = "slot1_1@m5"
Serial = 20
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
RemoteUser = "dee@example.org"

MyType = "Machine"
Name = "slot1_2@m5"
Serial = 57
State = "Claimed"
Cpus = 2
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "dee@example.org"

MyType = "Machine"
Name = "slot1_3@m5"
Serial = 94
State = "Claimed"
Cpus = 4
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = true
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
DynamicSlot = true
PslotRollupInformation = true
RetirementTimeRemaining = 0
RemoteUser = "dee@example.org"

MyType = "Machine"
Name = "slot1@m5"
Serial = 30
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
NumDynamicSlots = 3
ChildName = {"slot1_1@m5", "slot1_2@m5", "slot1_3@m5"}
ChildCpus = {2, 2, 4}
ChildMemory = {1024, 4096, 4096}
ChildCurrentRank = {0.0, 0.0, 0.0}
ChildState = {"Claimed", "Claimed", "Claimed"}
ChildRetirementTimeRemaining = {0, 0, 0}

MyType = "Machine"
Name = "slot1@n10"
Serial = 67
State = "Unclaimed"
Cpus = 1000
Memory = 4096
SlotWeight = Cpus
Rank = 0.0
CurrentRank = 0.0
Start = false
Requirements = Start && TARGET.RequestCpus <= Cpus && TARGET.RequestMemory <= Memory
