/* Where a job runs and what it reads: its universe, folder, executable and files, and the disk they take. */
#include "submit/job-maker.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const UNIVERSES[] = {"vanilla", "docker",    "container", "parallel", "java",
                                        "local",   "scheduler", "grid",      NULL};
static const Universe UNIVERSE_NUMBERS[] = {UNIVERSE_VANILLA,   UNIVERSE_VANILLA, UNIVERSE_VANILLA,
                                            UNIVERSE_PARALLEL,  UNIVERSE_JAVA,    UNIVERSE_LOCAL,
                                            UNIVERSE_SCHEDULER, UNIVERSE_GRID};
enum {
    CHOICE_DOCKER = 1,
    CHOICE_CONTAINER = 2,
};

static int universe_choice(JobMaker *maker)
{
    const char *text = MAKER_TEXT(maker, "universe", "JobUniverse");
    guint64 number = 0;
    if (text != NULL && g_ascii_isdigit(*text) &&
        g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
        for (int choice = 0; UNIVERSES[choice] != NULL; choice++)
            if (UNIVERSE_NUMBERS[choice] == number)
                return choice;
    int choice = maker_choice(maker, text, UNIVERSES);
    return MAX(choice, 0);
}

Universe maker_universe(JobMaker *maker)
{
    return UNIVERSE_NUMBERS[universe_choice(maker)];
}

static bool is_url(const char *path)
{
    return strstr(path, "://") != NULL;
}

static const char *container_image(JobMaker *maker)
{
    return maker_unquoted(maker, MAKER_TEXT(maker, "container_image", "ContainerImage"));
}

static const char *docker_image(JobMaker *maker)
{
    return maker_unquoted(maker, MAKER_TEXT(maker, "docker_image", "DockerImage"));
}

/* The image, if it is sent along with the job. */
static const char *image_to_transfer(JobMaker *maker)
{
    const char *image = container_image(maker);
    bool stays = image == NULL || g_str_has_prefix(image, "docker:") || g_str_has_prefix(image, "oras:") ||
                 g_str_has_prefix(image, "/cvmfs/");
    return !stays && maker_boolean(maker, MAKER_TEXT(maker, "transfer_container"), true) ? image : NULL;
}

void step_universe(JobMaker *maker)
{
    const char *docker = docker_image(maker), *container = container_image(maker);
    int choice = universe_choice(maker);
    maker_set_integer(maker, NAME("JobUniverse"), UNIVERSE_NUMBERS[choice]);
    if (choice == CHOICE_DOCKER && docker == NULL)
        maker_fail(maker, "docker needs a docker_image");
    if (choice == CHOICE_CONTAINER && docker == NULL && container == NULL)
        maker_fail(maker, "container needs a container_image");
    if (docker != NULL && container != NULL)
        maker_fail(maker, "give a docker_image or a container_image, not both");
    maker_set_string(maker, NAME("DockerImage"), docker);
    if (docker != NULL && choice != CHOICE_DOCKER)
        maker_set_expr(maker, NAME("WantDockerImage"), "true");
    if (docker != NULL || container != NULL)
        maker_set_expr(maker, choice == CHOICE_DOCKER ? NAME("WantDocker") : NAME("WantContainer"), "true");
    if (container == NULL)
        return;
    maker_set_expr(maker,
                   g_str_has_prefix(container, "docker:") ? NAME("WantDockerImage")
                   : g_str_has_suffix(container, ".sif")  ? NAME("WantSIF")
                                                          : NAME("WantSandboxImage"),
                   "true");
    if (image_to_transfer(maker) != NULL)
        container = maker_keep(maker, g_path_get_basename(container));
    maker_set_string(maker, NAME("ContainerImage"), container);
}

static const char *path_from(JobMaker *maker, const char *folder, const char *path)
{
    return g_path_is_absolute(path) ? path : maker_keep(maker, g_build_filename(folder, path, NULL));
}

static const char *job_folder(JobMaker *maker)
{
    const char *named = MAKER_TEXT(maker, "initialdir", "Iwd", "initial_dir", "job_iwd");
    return named != NULL ? path_from(maker, maker->options->folder, named) : maker->options->folder;
}

const char *maker_path(JobMaker *maker, const char *path)
{
    const Macro *command = maker->command;
    const char *folder = job_folder(maker);
    maker->command = command;
    return path_from(maker, folder, path);
}

/* A name with $$(...) is known only once the job has a slot. */
static void report_missing(JobMaker *maker, const char *path, int cause)
{
    if (strstr(path, "$$(") != NULL)
        return;
    (maker->options->files_may_be_missing || maker->skips_file_checks ? maker_warn : maker_fail)(
        maker, "%s: %s", path, g_strerror(cause));
}

void step_folder(JobMaker *maker)
{
    maker->skips_file_checks = maker_boolean(maker, MAKER_TEXT(maker, "skip_filechecks"), false);
    const char *folder = job_folder(maker);
    struct stat status;
    if (stat(folder, &status) != 0)
        report_missing(maker, folder, errno);
    else if (!S_ISDIR(status.st_mode))
        report_missing(maker, folder, ENOTDIR);
    maker_set_string(maker, NAME("Iwd"), folder);
}

static int64_t rounded_up(int64_t amount, int64_t unit)
{
    return (amount + unit - 1) / unit;
}

static int64_t folder_bytes(const char *path)
{
    int64_t bytes = 0;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk != NULL && (entry = fts_read(walk)) != NULL;)
        if (entry->fts_info == FTS_F)
            bytes += entry->fts_statp->st_size;
    if (walk != NULL)
        fts_close(walk);
    return bytes;
}

static int64_t kibibytes_of(JobMaker *maker, const char *path)
{
    void *known = NULL;
    if (g_hash_table_lookup_extended(maker->sizes, path, NULL, &known))
        return (int64_t)GPOINTER_TO_SIZE(known);
    struct stat status = {0};
    if (stat(path, &status) != 0)
        report_missing(maker, path, errno);
    int64_t size = rounded_up(S_ISDIR(status.st_mode) ? folder_bytes(path) : status.st_size, 1024);
    g_hash_table_insert(maker->sizes, g_strdup(path), GSIZE_TO_POINTER(size));
    return size;
}

/* For a file that need be only on the machine that runs the job. */
static int64_t kibibytes_if_here(JobMaker *maker, const char *path)
{
    bool is_here = g_hash_table_contains(maker->sizes, path) || access(path, F_OK) == 0;
    return is_here ? kibibytes_of(maker, path) : 0;
}

static int64_t set_shell(JobMaker *maker)
{
    static const char shell[] = "/bin/sh";
    maker_set_string(maker, NAME("Cmd"), shell);
    maker_set_expr(maker, NAME("TransferExecutable"), "false");
    return kibibytes_if_here(maker, shell);
}

/* Returns its size. A bare name that is not in the folder is looked for on the PATH. */
static int64_t set_executable(JobMaker *maker)
{
    if (MAKER_TEXT(maker, "shell") != NULL)
        return set_shell(maker);
    bool contained = docker_image(maker) != NULL || container_image(maker) != NULL;
    bool is_here = maker_boolean(maker, MAKER_TEXT(maker, "transfer_executable", "TransferExecutable"), true);
    Value should = maker_literal(maker, NAME("ShouldTransferFiles"));
    bool is_copied = should.type == VALUE_STRING && macro_name_equal(should.string, "YES");
    const char *named = MAKER_TEXT(maker, "executable", "Cmd");
    if (named == NULL) {
        maker->command = NULL;
        if (contained)
            maker_set_string(maker, NAME("Cmd"), "");
        else if (maker_attribute(maker, NAME("Cmd")) == NULL)
            maker_fail(maker, "the job has no executable");
        return 0;
    }
    is_here &= !is_url(named);
    const char *path = is_here ? path_from(maker, maker->options->folder, named) : named;
    bool is_new = is_here && !g_hash_table_contains(maker->sizes, path);
    if (is_new && access(path, F_OK) != 0) {
        char *found = contained                    ? g_strdup(named)
                      : strchr(named, '/') == NULL ? g_find_program_in_path(named)
                                                   : NULL;
        path = found != NULL ? maker_keep(maker, found) : path;
        is_here = !contained;
    } else if (is_new && !contained && !is_copied && access(path, X_OK) != 0) {
        maker_warn(maker, "%s is not executable, so haggle worker will hold the job; see chmod +x", path);
    }
    maker_set_string(maker, NAME("Cmd"), path);
    return is_here ? kibibytes_of(maker, path) : kibibytes_if_here(maker, maker_path(maker, path));
}

/* Trims the items of a list that commas separate, and adds up their sizes if asked to. */
static void add_files(JobMaker *maker, GString *list, const char *text, int64_t *kibibytes)
{
    g_auto(GStrv) files = g_strsplit(text != NULL ? maker_unquoted(maker, text) : "", ",", -1);
    for (GStrv file = files; *file != NULL; file++) {
        if (*g_strstrip(*file) == '\0')
            continue;
        g_string_append(g_string_append(list, list->len > 0 ? "," : ""), *file);
        if (kibibytes != NULL && !is_url(*file))
            *kibibytes += kibibytes_of(maker, maker_path(maker, *file));
    }
}

/* Returns whether files may be transferred. */
static bool set_transfer_mode(JobMaker *maker)
{
    /* Each has three meanings, which come first; the others are spellings of those. */
    static const int should_meanings[] = {0, 1, 2, 0, 1, 2, 1, 2};
    static const char *const shoulds[] = {"IF_NEEDED", "YES",    "NO",    "AUTO", "TRUE",
                                          "FALSE",     "ALWAYS", "NEVER", NULL};
    static const char *const whens[] = {"ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "ONEXIT",
                                        "ALWAYS",  "ONSUCCESS",        NULL};
    const char *text = MAKER_TEXT(maker, "when_to_transfer_output", "WhenToTransferOutput");
    bool never = text != NULL && (macro_name_equal(text, "NEVER") || macro_name_equal(text, "NONE"));
    int when = never ? -1 : maker_choice(maker, text, whens) % 3;
    int should =
        maker_choice(maker, MAKER_TEXT(maker, "should_transfer_files", "ShouldTransferFiles"), shoulds);
    const char *transfer = shoulds[should < 0 ? when == 1 : should_meanings[should]];
    maker_set_string(maker, NAME("ShouldTransferFiles"), transfer);
    bool transfers = strcmp(transfer, "NO") != 0;
    if (transfers)
        maker_set_string(maker, NAME("WhenToTransferOutput"), whens[MAX(when, 0)]);
    return transfers;
}

/* Returns the size of the input. */
static int64_t set_transfers(JobMaker *maker, bool transfers)
{
    int64_t kibibytes = 0;
    g_autoptr(GString) list = g_string_new(NULL);
    add_files(maker, list, MAKER_TEXT(maker, "transfer_input_files", "TransferInputFiles"), &kibibytes);
    add_files(maker, list, transfers ? image_to_transfer(maker) : NULL, &kibibytes);
    maker_set_string(maker, NAME("TransferInput"), list->len > 0 ? list->str : NULL);
    const char *outputs = MAKER_TEXT(maker, "transfer_output_files", "TransferOutputFiles");
    add_files(maker, g_string_truncate(list, 0), outputs, NULL);
    maker_set_string(maker, NAME("TransferOutput"), outputs != NULL ? list->str : NULL);

    const char *input = MAKER_TEXT(maker, "input", "stdin");
    maker_set_string(maker, NAME("In"), input != NULL ? input : "/dev/null");
    int64_t input_size = input != NULL && !is_url(input) ? kibibytes_of(maker, maker_path(maker, input)) : 0;
    if (maker_boolean(maker, MAKER_TEXT(maker, "transfer_input", "TransferIn"), true))
        kibibytes += input_size;
    return transfers ? kibibytes : 0;
}

void step_files(JobMaker *maker)
{
    bool transfers = set_transfer_mode(maker);
    int64_t executable = set_executable(maker), input = set_transfers(maker, transfers);
    maker_set_integer(maker, NAME("ExecutableSize"), executable);
    maker_set_amount_or(maker, NAME("ImageSize"), MAKER_TEXT(maker, "image_size", "ImageSize"), 1024,
                        executable);
    maker_set_amount_or(maker, NAME("DiskUsage"), MAKER_TEXT(maker, "disk_usage", "DiskUsage"), 1024,
                        MAX(executable + input, 1));
    maker_set_integer(maker, NAME("TransferInputSizeMB"), rounded_up(executable + input, 1024));
    maker_set_string(maker, NAME("FileSystemDomain"), maker->file_system_domain);
}

/* So that a reader can open it before any worker has written to it. */
static void create_log(JobMaker *maker)
{
    const char *named = MAKER_TEXT(maker, "log", "UserLog");
    if (named == NULL || maker->options->files_may_be_missing || maker->skips_file_checks ||
        MAKER_TEXT(maker, "MY.Owner") != NULL)
        return;
    const char *path = maker_path(maker, named);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0664);
    if (file < 0)
        report_missing(maker, path, errno);
    else
        close(file);
}

void step_output(JobMaker *maker)
{
    const char *output = MAKER_TEXT(maker, "output", "stdout"), *error = MAKER_TEXT(maker, "error", "stderr");
    maker_set_string(maker, NAME("Out"), output != NULL ? output : "/dev/null");
    maker_set_string(maker, NAME("Err"), error != NULL ? error : "/dev/null");
    create_log(maker);
}
