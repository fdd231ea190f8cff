[ Name = "slot1@node1"; PartitionableSlot = true; Cpus = 6; Memory = 24576 ]
[ Name = "slot1_1@node1"; DynamicSlot = true; Cpus = 2; Memory = 8192; RemoteUser = "bo" ]
[ Name = "slot1@node2"; PartitionableSlot = true; Cpus = 2; Memory = 8192 ]
[ Name = "slot1_1@node2"; DynamicSlot = true; Cpus = 6; Memory = 24576; RemoteUser = "bo" ]
