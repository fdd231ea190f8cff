/* The files that a job takes from its folder to its scratch folder, and those that it brings back. */
#pragma once

#include "worker/copy.h"

#include <time.h>

typedef struct {
    char *folder, *scratch;
    char *executable;        /* NULL if it stays where it is */
    GPtrArray *inputs;       /* paths, as the job lists them */
    GPtrArray *outputs;      /* NULL for every file that is new or has changed */
    char *output_folder;     /* where those go */
    GHashTable *remaps;      /* from an output's name to its path */
    char *standard_files[2]; /* where the job's Out and Err belong */
    bool preserves_paths;
    bool only_on_success;
    int success_code;
    bool drops_files;
    GHashTable *received; /* private, as is the next */
    struct timespec began;
} Transfer;

/* Takes over the remaps. */
Transfer *transfer_new(const char *folder, const char *scratch, GHashTable *remaps);
void transfer_free(Transfer *transfer);

/* Adds the items of a list that commas separate. */
void transfer_add_paths(GPtrArray *paths, const char *list);
/* Notes the job's Out and Err, as it names them. */
void transfer_set_standard_files(Transfer *transfer, const char *output, const char *error_output);
/* Where the executable will be. */
char *transfer_executable_path(const Transfer *transfer);

/* The two copies are made as the job's user, and leave their outcome in the result. */
Copying transfer_input(const Transfer *transfer);
/* Between them, so that the second can tell what the job has changed. `scratch` is that folder, open. */
void transfer_note_received(Transfer *transfer, int scratch);
/* The path to open for Out (0) or Err (1), from then on. One that would empty an input is written to a
 * stand-in in the scratch folder, which is copied over that input at the end. */
char *transfer_standard_file(const Transfer *transfer, int which);
/* Gives up all output but the stand-ins, and returns whether there is one. */
bool transfer_drop_files(Transfer *transfer);
Copying transfer_output(const Transfer *transfer);
