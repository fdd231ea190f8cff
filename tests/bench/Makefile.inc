# For example: make bench BENCH='cycle interfaces --scale 0.2 --reuse'
.PHONY: bench
bench: haggle$(EXEEXT)
	$(PYTHON) -B $(top_srcdir)/tests/bench/run.py --haggle haggle$(EXEEXT) --folder bench $(BENCH)
