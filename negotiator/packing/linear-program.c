#include "negotiator/packing/linear-program.h"

#include <coin/Clp_C_Interface.h>
#include <dlfcn.h>
#include <float.h>

#define LIBRARY "libClp.so.1"

#define CLP_FUNCTIONS(F)     \
    F(newModel);             \
    F(deleteModel);          \
    F(resize);               \
    F(setLogLevel);          \
    F(scaling);              \
    F(addColumns);           \
    F(chgRowUpper);          \
    F(chgColumnUpper);       \
    F(setMaximumIterations); \
    F(primal);               \
    F(isProvenOptimal);      \
    F(numberIterations);     \
    F(objectiveValue);       \
    F(getColSolution);       \
    F(getRowPrice)

static struct {
#define DECLARE(name) __typeof__(Clp_##name) *name
    CLP_FUNCTIONS(DECLARE);
} clp;

enum {
    /* The work of starting to solve, and of one step of the simplex method, for each row and column. */
    WORK_TO_START = 150,
    WORK_PER_STEP = 12,
};

struct LinearProgram {
    Clp_Simplex *model;             /* which minimises, so it has each gain negated */
    GArray *row_most, *column_most; /* of double */
    /* The columns that the model has yet to get. */
    GArray *costs, *starts, *rows, *factors;
};

static bool load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    bool complete = library != NULL;
#define FIND(name) complete = complete && (clp.name = dlsym(library, "Clp_" #name)) != NULL
    CLP_FUNCTIONS(FIND);
    return complete;
}

/* A failure is not remembered, so that a daemon finds a library that was installed meanwhile. */
bool linear_program_load(GError **error)
{
    static GMutex lock;
    static bool is_loaded;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    is_loaded = is_loaded || load_library();
    if (!is_loaded)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    "cannot load the solver Clp, of Debian's package coinor-libclp1: %s", dlerror());
    return is_loaded;
}

static GArray *zeroes(size_t size, guint count)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, size), count);
}

LinearProgram *linear_program_new(int row_count)
{
    LinearProgram *program = g_new(LinearProgram, 1);
    *program = (LinearProgram){
        .model = clp.newModel(),
        .row_most = zeroes(sizeof(double), row_count),
        .column_most = zeroes(sizeof(double), 0),
        .costs = zeroes(sizeof(double), 0),
        .starts = zeroes(sizeof(CoinBigIndex), 1),
        .rows = zeroes(sizeof(int), 0),
        .factors = zeroes(sizeof(double), 0),
    };
    clp.setLogLevel(program->model, 0);
    clp.scaling(program->model, 0);
    clp.resize(program->model, row_count, 0);
    return program;
}

void linear_program_free(LinearProgram *program)
{
    clp.deleteModel(program->model);
    g_array_unref(program->row_most);
    g_array_unref(program->column_most);
    g_array_unref(program->costs);
    g_array_unref(program->starts);
    g_array_unref(program->rows);
    g_array_unref(program->factors);
    g_free(program);
}

int linear_program_add_column(LinearProgram *program, double gain, double most, int entry_count,
                              const int *rows, const double *factors)
{
    g_array_append_vals(program->costs, &(double){-gain}, 1);
    g_array_append_vals(program->column_most, &(double){MIN(most, DBL_MAX)}, 1);
    g_array_append_vals(program->rows, rows, entry_count);
    g_array_append_vals(program->factors, factors, entry_count);
    g_array_append_vals(program->starts, &(CoinBigIndex){(CoinBigIndex)program->rows->len}, 1);
    return (int)program->column_most->len - 1;
}

void linear_program_limit_row(LinearProgram *program, int row, double most)
{
    g_array_index(program->row_most, double, row) = most;
}

void linear_program_limit_column(LinearProgram *program, int column, double most)
{
    g_array_index(program->column_most, double, column) = MIN(most, DBL_MAX);
}

static void update_model(LinearProgram *program)
{
    if (program->costs->len > 0)
        clp.addColumns(program->model, (int)program->costs->len, NULL, NULL, (double *)program->costs->data,
                       (CoinBigIndex *)program->starts->data, (int *)program->rows->data,
                       (double *)program->factors->data);
    g_array_set_size(program->costs, 0);
    g_array_set_size(program->starts, 1);
    g_array_set_size(program->rows, 0);
    g_array_set_size(program->factors, 0);
    clp.chgRowUpper(program->model, (double *)program->row_most->data);
    clp.chgColumnUpper(program->model, (double *)program->column_most->data);
}

bool linear_program_solve(LinearProgram *program, double *work)
{
    double size = program->row_most->len + program->column_most->len;
    *work -= WORK_TO_START * size;
    if (*work <= 0)
        return false;
    update_model(program);
    clp.setMaximumIterations(program->model, (int)MIN(*work / (WORK_PER_STEP * size), INT_MAX));
    clp.primal(program->model, 0);
    *work -= WORK_PER_STEP * size * clp.numberIterations(program->model);
    return clp.isProvenOptimal(program->model);
}

double linear_program_gain(const LinearProgram *program)
{
    return -clp.objectiveValue(program->model);
}

double linear_program_value(const LinearProgram *program, int column)
{
    return clp.getColSolution(program->model)[column];
}

double linear_program_price(const LinearProgram *program, int row)
{
    return -clp.getRowPrice(program->model)[row];
}
