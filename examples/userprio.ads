Name = "physics.ana@example.org"
Priority = 1200.0
PriorityFactor = 1000.0

Name = "physics.ben@example.org"
Priority = 7400.0
PriorityFactor = 1000.0

Name = "biology.chloe@example.org"
Priority = 650.0
PriorityFactor = 1000.0

Name = "biology.dev@example.org"
Priority = 2100.0
PriorityFactor = 1000.0
Ceiling = 6
