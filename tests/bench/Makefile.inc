# For example: make bench BENCH='cycle interfaces --scale 0.2 --reuse'
.PHONY: bench
bench: haggle$(EXEEXT)
	$(PYTHON) -B $(top_srcdir)/tests/bench/run.py --haggle haggle$(EXEEXT) --folder bench $(BENCH)

# For example: make soak HAGGLE_PEER=/opt/htcondor SOAK='drop-in --minutes 5 --seed 2'
SOAK = exact
.PHONY: soak
soak: haggle$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) PYTHONPATH="$$PYTHONPATH:$(abs_top_srcdir)/tests/htcondor" \
		$(PYTHON) $(top_srcdir)/tests/bench/soak.py $(SOAK)
