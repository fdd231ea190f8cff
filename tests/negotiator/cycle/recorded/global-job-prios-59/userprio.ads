Name = "bo@example.org"
PriorityFactor = 1000.0
Priority = 500.0

Name = "eli@example.org"
PriorityFactor = 1000.0
Priority = 500.0

Name = "dee@example.org"
PriorityFactor = 1000.0
Priority = 500.0
