#!/bin/sh
# Snakemake hands what this prints to its --cluster-cancel command, so that is the job's id alone.
printf 'executable = %s\ngetenv = true\nqueue\n' "$1" | condor_submit -terse | cut -d ' ' -f 1
