Name = "cy@example.org"
PriorityFactor = 1000.0
Priority = 5967.3

Name = "dee@example.org"
PriorityFactor = 1000.0
Priority = 1262.3

Name = "bo@example.org"
PriorityFactor = 1000.0
Priority = 3553.9

Name = "ana@example.org"
PriorityFactor = 1000.0
Priority = 6462.9
