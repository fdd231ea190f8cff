#include "collector/folder-origin.h"

#include <glib.h>
#include <linux/magic.h>
#include <stdint.h>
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
static char *local_name(dev_t device)
{
    g_autofree char *boot = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return g_strdup_printf("%.8s:%ju", boot ?: "", (uintmax_t)device);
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

bool folder_origin_matches(const char *origin, const char *path)
{
    g_autofree char *description = folder_origin_describe(path);
    g_auto(GStrv) there = g_strsplit(origin, " ", -1);
    g_auto(GStrv) here = g_strsplit(description ?: "", " ", -1);
    if (g_strv_length(there) != WORD_COUNT || g_strv_length(here) != WORD_COUNT ||
        g_str_equal(there[HOST], here[HOST]) || !g_str_equal(there[PATH_HASH], here[PATH_HASH]))
        return true;
    bool is_mounted = g_str_equal(there[FILE_SYSTEM], NETWORK) || g_str_equal(here[FILE_SYSTEM], NETWORK);
    bool is_alike = g_str_equal(there[FILE_SYSTEM], here[FILE_SYSTEM]);
    /* Not every network file system keeps inode numbers, so two mounts at one path are taken for the same. */
    if (is_mounted && is_alike)
        return true;
    return (is_mounted || is_alike) && g_str_equal(there[INODE], here[INODE]);
}
