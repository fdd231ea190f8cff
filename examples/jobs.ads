[ ClusterId = 101; ProcId = 0; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 4; RequestMemory = 8192 ]
[ ClusterId = 101; ProcId = 1; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 4; RequestMemory = 8192 ]
[ ClusterId = 101; ProcId = 2; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 4; RequestMemory = 8192 ]
[ ClusterId = 101; ProcId = 3; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 4; RequestMemory = 8192 ]

[ ClusterId = 102; ProcId = 0; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 2; RequestMemory = 16384; RequestGPUs = 1 ]
[ ClusterId = 102; ProcId = 1; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 2; RequestMemory = 16384; RequestGPUs = 1 ]
[ ClusterId = 102; ProcId = 2; Owner = "ana"; AccountingGroup = "physics.ana"; RequestCpus = 2; RequestMemory = 16384; RequestGPUs = 1 ]

[ ClusterId = 103; ProcId = 0; Owner = "ben"; AccountingGroup = "physics.ben"; RequestCpus = 4; RequestMemory = 16384 ]
[ ClusterId = 103; ProcId = 1; Owner = "ben"; AccountingGroup = "physics.ben"; RequestCpus = 4; RequestMemory = 16384 ]
[ ClusterId = 103; ProcId = 2; Owner = "ben"; AccountingGroup = "physics.ben"; RequestCpus = 4; RequestMemory = 16384 ]

[ ClusterId = 104; ProcId = 0; Owner = "chloe"; AccountingGroup = "biology.chloe"; RequestMemory = 2048; ConcurrencyLimits = "matlab" ]
[ ClusterId = 104; ProcId = 1; Owner = "chloe"; AccountingGroup = "biology.chloe"; RequestMemory = 2048; ConcurrencyLimits = "matlab" ]
[ ClusterId = 104; ProcId = 2; Owner = "chloe"; AccountingGroup = "biology.chloe"; RequestMemory = 2048; ConcurrencyLimits = "matlab" ]

[ ClusterId = 105; ProcId = 0; Owner = "chloe"; AccountingGroup = "biology.chloe"; RequestCpus = 2; RequestMemory = 262144 ]

[ ClusterId = 106; ProcId = 0; Owner = "dev"; AccountingGroup = "biology.dev"; RequestCpus = 2; RequestMemory = 4096 ]
[ ClusterId = 106; ProcId = 1; Owner = "dev"; AccountingGroup = "biology.dev"; RequestCpus = 2; RequestMemory = 4096 ]
[ ClusterId = 106; ProcId = 2; Owner = "dev"; AccountingGroup = "biology.dev"; RequestCpus = 2; RequestMemory = 4096 ]
[ ClusterId = 106; ProcId = 3; Owner = "dev"; AccountingGroup = "biology.dev"; RequestCpus = 2; RequestMemory = 4096 ]

[ ClusterId = 107; ProcId = 0; Owner = "guest"; AccountingGroup = "visitors.guest"; RequestCpus = 2; RequestMemory = 2048 ]
[ ClusterId = 107; ProcId = 1; Owner = "guest"; AccountingGroup = "visitors.guest"; RequestCpus = 2; RequestMemory = 2048 ]
[ ClusterId = 107; ProcId = 2; Owner = "guest"; AccountingGroup = "visitors.guest"; RequestCpus = 2; RequestMemory = 2048 ]
[ ClusterId = 107; ProcId = 3; Owner = "guest"; AccountingGroup = "visitors.guest"; RequestCpus = 2; RequestMemory = 2048 ]
