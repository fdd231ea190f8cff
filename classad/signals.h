#pragma once

/* The signal that is written as SIGINT, int or 2; else 0. */
int signal_number(const char *text);
