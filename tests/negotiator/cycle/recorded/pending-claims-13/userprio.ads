Name = "cy@example.org"
PriorityFactor = 1000.0
Priority = 1283.0

Name = "ana@example.org"
PriorityFactor = 1000.0
Priority = 8187.5

Name = "fay@example.org"
PriorityFactor = 1000.0
Priority = 2875.8

Name = "gus@example.org"
PriorityFactor = 1000.0
Priority = 4156.0

Name = "hal@example.org"
PriorityFactor = 1000.0
Priority = 8839.4
