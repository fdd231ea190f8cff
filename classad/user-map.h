/* The named maps that userMap() reads. They belong to a configuration, and an evaluator sees only those that
 * it is given. Once they are defined they never change, so any thread may hold and read them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct UserMaps UserMaps;

UserMaps *user_maps_new(void);
/* These two accept NULL, which stands for no maps wherever maps are read. */
const UserMaps *user_maps_ref(const UserMaps *maps);
void user_maps_unref(const UserMaps *maps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UserMaps, user_maps_unref)

/* Each line of the text is `* USER RESULT`, where USER is a word, a "quoted word" or a /pattern/ and
 * RESULT may use \1. The first line that fits wins. An error's message starts with the line's number.
 * Replaces any map of that name. Only for maps that have not been shared yet. */
bool user_maps_define(UserMaps *maps, const char *name, const char *text, GError **error);
/* The text that defined the map. Borrowed; NULL if there is no such map. */
const char *user_maps_text(const UserMaps *maps, const char *name);

/* The next field of a map's line: a word, or text between two of one of the `quotes`, in which a backslash
 * protects that quote or a backslash. Free with g_free(). */
char *user_map_read_field(const char **cursor, const char *quotes);
