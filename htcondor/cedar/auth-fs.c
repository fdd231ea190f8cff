/* FS: the client makes a folder that the server names, and is whoever then owns it. */
#include "config/htcondor-version.h"
#include "htcondor/cedar/address.h"
#include "htcondor/cedar/ads.h"
#include "htcondor/cedar/auth.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

/* Newer clients add the server's address to the name, so that one server cannot pass on another's. */
static char *binding(GSocketAddress *server, const char *shared_port_id)
{
    g_autofree char *endpoint = g_socket_connectable_to_string(G_SOCKET_CONNECTABLE(server));
    return g_strconcat(endpoint, shared_port_id != NULL ? "?sock=" : NULL, shared_port_id, NULL);
}

static bool is_own_binding(const char *suffix, GSocketAddress *own, const char *shared_port_id)
{
    g_autofree char *bare = binding(own, NULL), *named = binding(own, shared_port_id);
    return *suffix == '\0' || g_str_equal(suffix, bare) || g_str_equal(suffix, named);
}

const char *auth_fs_client(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    g_autofree char *stem = g_strdup(cedar_get_string(stream, NULL));
    cedar_get_end(stream);
    g_autoptr(GSocketAddress) server = g_socket_get_remote_address(cedar_stream_socket(stream), NULL);
    /* The first releases that take an address refuse one with a daemon's name. */
    bool takes_name = htcondor_version_is_since(literal_text(auth->terms, NAME("RemoteVersion")), 25, 14);
    g_autofree char *suffix = server != NULL && g_str_has_suffix(stem, "_")
                                  ? binding(server, takes_name ? auth->shared_port_id : NULL)
                                  : NULL;
    g_autofree char *path = g_strconcat(stem, suffix, NULL), *name = g_path_get_basename(path);
    bool local = cedar_peer_is_local(stream);
    bool made =
        local && g_path_is_absolute(path) && g_str_has_prefix(name, "FS_") && g_mkdir(path, 0700) == 0;

    cedar_put_integer(stream, made ? 0 : -1);
    if (suffix != NULL)
        cedar_put_string(stream, suffix);
    cedar_put_end(stream);
    bool accepted = cedar_get_lone_integer(stream) == 0 && cedar_check(stream, NULL);
    if (made)
        g_rmdir(path);
    return made && accepted ? NULL : local ? "refused" : "the daemon is on another machine";
}

static char *owner_of_folder(const Security *security, const char *path)
{
    GStatBuf status;
    if (g_lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || (status.st_mode & 07777) != 0700 ||
        status.st_nlink > 2)
        return NULL;
    uid_t owner = status.st_uid == 0 && security->root_is_daemon_user ? geteuid() : status.st_uid;
    return auth_local_user(security, owner);
}

static char *fresh_stem(const Security *security, GInetSocketAddress *own)
{
    uint64_t random[2];
    cedar_random(random, sizeof random);
    g_autofree char *host = g_inet_address_to_string(g_inet_socket_address_get_address(own));
    return g_strdup_printf("%s/FS_%s_%u_%" G_GINT64_MODIFIER "x%" G_GINT64_MODIFIER "x_",
                           security->fs_folder != NULL ? security->fs_folder : "/tmp", host,
                           g_inet_socket_address_get_port(own), random[0], random[1]);
}

const char *auth_fs_server(Authentication *auth)
{
    CedarStream *stream = auth->stream;
    g_autoptr(GSocketAddress) own = g_socket_get_local_address(cedar_stream_socket(stream), NULL);
    bool local = G_IS_INET_SOCKET_ADDRESS(own) && cedar_peer_is_local(stream);
    g_autofree char *stem = local ? fresh_stem(auth->security, G_INET_SOCKET_ADDRESS(own)) : NULL;
    cedar_put_string(stream, local ? stem : "");
    cedar_put_end(stream);

    bool made = cedar_get_integer(stream) == 0;
    g_autofree char *suffix = g_strdup(cedar_has_more(stream) ? cedar_get_string(stream, NULL) : "");
    if (cedar_get_end(stream) && made && local && is_own_binding(suffix, own, auth->shared_port_id)) {
        g_autofree char *path = g_strconcat(stem, suffix, NULL);
        auth->peer->user = owner_of_folder(auth->security, path);
    }
    cedar_put_lone_integer(stream, auth->peer->user != NULL ? 0 : -1);
    return auth->peer->user != NULL ? NULL : local ? "no folder was made" : "the peer is on another machine";
}
