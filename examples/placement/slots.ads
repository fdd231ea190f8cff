[ Name = "slot1@node1"; PartitionableSlot = true; Cpus = 8; Memory = 32768; Rack = "a"; LoadAvg = 0.0;
  CpuTopology = { {0,4}, {1,5}, {2,6}, {3,7} }; GPUs = 2; AssignedGPUs = "t4,a100";
  GPUs_t4 = [ Capability = 7.5 ]; GPUs_a100 = [ Capability = 8.0 ] ]
[ Name = "slot1@node2"; PartitionableSlot = true; Cpus = 8; Memory = 32768; Rack = "b"; LoadAvg = 2.5 ]
[ Name = "slot1@node3"; PartitionableSlot = true; Cpus = 8; Memory = 32768; Rack = "b"; LoadAvg = 0.5; MaxJobs = 2 ]
