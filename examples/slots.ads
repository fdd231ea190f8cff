Name = "slot1@node1.example.org"
PartitionableSlot = true
Cpus = 8
Memory = 32768
Disk = 400000000
TotalSlotCpus = 16
TotalSlotMemory = 65536
Mips = 21000

Name = "slot1_1@node1.example.org"
DynamicSlot = true
Cpus = 4
Memory = 16384
Disk = 1048576
Mips = 21000
RemoteUser = "ben@example.org"
AccountingGroup = "physics.ben@example.org"

Name = "slot1_2@node1.example.org"
DynamicSlot = true
Cpus = 4
Memory = 16384
Disk = 1048576
Mips = 21000
RemoteUser = "ben@example.org"
AccountingGroup = "physics.ben@example.org"

Name = "slot1@node2.example.org"
PartitionableSlot = true
Cpus = 16
Memory = 65536
Disk = 400000000
TotalSlotCpus = 16
TotalSlotMemory = 65536
Mips = 34000

Name = "slot1@node3.example.org"
PartitionableSlot = true
Cpus = 16
Memory = 131072
Disk = 400000000
TotalSlotCpus = 16
TotalSlotMemory = 131072
Mips = 34000

Name = "slot1@gpu1.example.org"
PartitionableSlot = true
Cpus = 8
Memory = 65536
Disk = 400000000
TotalSlotCpus = 8
TotalSlotMemory = 65536
Mips = 28000
GPUs = 2
Start = TARGET.RequestGPUs > 0
