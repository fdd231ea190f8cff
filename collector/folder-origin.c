#include "collector/folder-origin.h"

#include <glib.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    HOST,
    FILE_SYSTEM,
    INODE,
    PATH_HASH,
    WORD_COUNT
};

/* Stands for any file system that other machines may mount. */
static const char NETWORK[] = "network";

static bool is_local(const struct statfs *file_system)
{
    enum {
        ZFS_MAGIC = 0x2fc12fc1
    };
    static const guint32 types[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                    F2FS_SUPER_MAGIC,      ZFS_MAGIC,       TMPFS_MAGIC,
                                    OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((guint32)file_system->f_type == types[i])
            return true;
    return false;
}

/* Machines made from one image have the same devices and inodes. Containers on one machine share this id. */
static char *kernel_name(void)
{
    g_autofree char *boot = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return g_strdup_printf("%.8s:", boot ?: "");
}

static char *local_name(dev_t device)
{
    g_autofree char *kernel = kernel_name();
    return g_strdup_printf("%s%ju", kernel, (uintmax_t)device);
}

char *folder_origin_describe(const char *path)
{
    struct stat status;
    struct statfs file_system;
    if (stat(path, &status) != 0 || statfs(path, &file_system) != 0)
        return NULL;
    g_autofree char *name = is_local(&file_system) ? local_name(status.st_dev) : g_strdup(NETWORK);
    return g_strdup_printf("%s %s %ju %x", g_get_host_name(), name, (uintmax_t)status.st_ino,
                           g_str_hash(path));
}

FolderOrigin folder_origin_read(const char *text, const char *path)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    if (g_strv_length(words) != WORD_COUNT || g_str_equal(words[HOST], g_get_host_name()) ||
        g_ascii_strtoull(words[PATH_HASH], NULL, 16) != g_str_hash(path))
        return (FolderOrigin){0};
    g_autofree char *kernel = kernel_name();
    FolderOrigin origin = {.needs_check = true,
                           .is_mounted = g_str_equal(words[FILE_SYSTEM], NETWORK),
                           .is_same_kernel = g_str_has_prefix(words[FILE_SYSTEM], kernel),
                           .inode = g_ascii_strtoull(words[INODE], NULL, 10)};
    if (origin.is_same_kernel)
        origin.device = g_ascii_strtoull(words[FILE_SYSTEM] + strlen(kernel), NULL, 10);
    return origin;
}

bool folder_origin_matches(const FolderOrigin *origin, const char *path)
{
    struct stat status;
    struct statfs file_system;
    if (!origin->needs_check || stat(path, &status) != 0 || statfs(path, &file_system) != 0)
        return true;
    bool is_mounted = !is_local(&file_system);
    /* Not every network file system keeps inode numbers, so two mounts at one path are taken for the same. */
    if (is_mounted && origin->is_mounted)
        return true;
    bool is_same_device = origin->is_same_kernel && origin->device == status.st_dev;
    return (is_mounted || origin->is_mounted || is_same_device) && origin->inode == status.st_ino;
}
