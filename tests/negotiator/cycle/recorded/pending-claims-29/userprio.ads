Name = "ana@example.org"
PriorityFactor = 1000.0
Priority = 1239.6

Name = "bo@example.org"
PriorityFactor = 1000.0
Priority = 1851.8

Name = "fay@example.org"
PriorityFactor = 1000.0
Priority = 1142.1

Name = "gus@example.org"
PriorityFactor = 1000.0
Priority = 5203.1

Name = "hal@example.org"
PriorityFactor = 1000.0
Priority = 2575.3
