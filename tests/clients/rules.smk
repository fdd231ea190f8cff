rule total:
    input: expand("square.{n}", n=[3, 4])
    output: "total"
    shell: "awk '{{ sum += $1 }} END {{ print sum }}' {input} > {output}"

rule square:
    output: "square.{n}"
    threads: 2
    resources: mem_mb=300
    shell: "expr {wildcards.n} '*' {wildcards.n} > {output}"

rule failing:
    output: "partial"
    shell: "touch {output}; echo no such sample >&2; exit 3"

rule endless:
    output: "never"
    shell: "touch started; sleep 600"
