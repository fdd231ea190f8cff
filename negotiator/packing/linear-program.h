/* A linear program, solved by COIN-OR's Clp. The library is loaded on demand, since it and the C++ and
 * Fortran libraries behind it would slow the start of every command. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Must have succeeded before any call below. Any thread may call it, any number of times. */
bool linear_program_load(GError **error);

/* It maximises. Rows and columns are numbered from 0, and no column is ever negative. */
typedef struct LinearProgram LinearProgram;

/* With no columns. The sum of each row is to be at most its limit, which starts as 0. */
LinearProgram *linear_program_new(int row_count);
void linear_program_free(LinearProgram *program);

/* Returns the column's number. `most` may be INFINITY. */
int linear_program_add_column(LinearProgram *program, double gain, double most, int entry_count,
                              const int *rows, const double *factors);
void linear_program_limit_row(LinearProgram *program, int row, double most);
void linear_program_limit_column(LinearProgram *program, int column, double most);

/* Goes on from the last solution, and takes its work off *work. Fails if that runs out first. */
bool linear_program_solve(LinearProgram *program, double *work);
/* These are of the last solution. A row's price is the gain from raising its limit by 1. */
double linear_program_gain(const LinearProgram *program);
double linear_program_value(const LinearProgram *program, int column);
double linear_program_price(const LinearProgram *program, int row);
