#include "worker/machine.h"

#include "config/macros.h"
#include "submit/distribution.h"
#include "worker/hardware.h"
#include "worker/resources.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *knob, *attribute;
} Published;

static const Published STRINGS[] = {
    {"ARCH", "Arch"},
    {"OPSYS", "OpSys"},
    {"UID_DOMAIN", "UidDomain"},
    {"FILESYSTEM_DOMAIN", "FileSystemDomain"},
};

static const Published EXPRESSIONS[] = {
    {"START", "Start"},
    {"RANK", "Rank"},
    {"MAXJOBRETIREMENTTIME", "MaxJobRetirementTime"},
    {"MACHINEMAXVACATETIME", "MachineMaxVacateTime"},
};

/* The worker sends no files over the network, so a job that asks for transfer needs its folder here too.
 * condor_submit's clauses test CondorVersion, which is therefore the one whose descriptions Haggle reads. */
static const char CONSTANTS[] =
    "[MyType = \"Machine\"; TargetType = \"Job\"; SlotID = 1; "
    "PartitionableSlot = true; SlotType = \"Partitionable\"; "
    "State = \"Unclaimed\"; Activity = \"Idle\"; "
    "HasFileTransfer = TARGET.FileSystemDomain == MY.FileSystemDomain; "
    "HasPerFileEncryption = HasFileTransfer; HasSelfCheckpointTransfers = HasFileTransfer; "
    "HasJobDeferral = true; ReportsStarts = true; "
    "CondorVersion = \"$CondorVersion: " MACRO_LANGUAGE_VERSION " Haggle $\"]";

/* Whatever its own Requirements say, a job runs only where its folder is. */
#define SEES_FOLDER "(TARGET.FileSystemDomain == MY.FileSystemDomain) =!= false"

static bool publish_expression(AdBuilder *slot, const Config *config, Published published, GError **error)
{
    const Expr *expr = NULL;
    if (!config_get_expr(config, published.knob, &expr, error))
        return false;
    if (expr != NULL)
        ad_builder_take(slot, name_permanent(published.attribute), expr);
    return true;
}

static bool publish_knobs(AdBuilder *slot, const Config *config, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(STRINGS); i++) {
        g_autofree char *text = NULL;
        if (!config_get_string(config, STRINGS[i].knob, &text, error))
            return false;
        if (text != NULL)
            ad_builder_set_string(slot, name_permanent(STRINGS[i].attribute), text);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(EXPRESSIONS); i++)
        if (!publish_expression(slot, config, EXPRESSIONS[i], error))
            return false;
    g_auto(GStrv) extras = NULL;
    if (!config_get_list(config, "STARTD_ATTRS", &extras, error))
        return false;
    for (GStrv extra = extras; extra != NULL && *extra != NULL; extra++)
        if (!publish_expression(slot, config, (Published){*extra, *extra}, error))
            return false;
    return true;
}

static bool set_names(AdBuilder *slot, const Config *config, const char *name, GError **error)
{
    g_autofree char *configured = NULL;
    if (name == NULL && !config_get_string(config, "STARTD_NAME", &configured, error))
        return false;
    if (name == NULL)
        name = configured != NULL ? configured : g_get_host_name();
    g_autofree char *slot_name = g_strconcat("slot1@", name, NULL);
    ad_builder_set_string(slot, NAME("Machine"), name);
    ad_builder_set_string(slot, NAME("Name"), slot_name);
    ad_builder_set(slot, NAME("EnteredCurrentState"), value_integer(time(NULL)));
    ad_builder_set(slot, NAME("EnteredCurrentActivity"), value_integer(time(NULL)));
    return true;
}

static void describe_distribution(AdBuilder *slot)
{
    Distribution distribution;
    if (!distribution_detect(&distribution))
        return;
    ad_builder_set_string(slot, NAME("OpSysName"), distribution.name);
    ad_builder_set(slot, NAME("OpSysMajorVer"), value_integer(distribution.major));
    ad_builder_set(slot, NAME("OpSysVer"), value_integer(distribution.version));
    ad_builder_set_string(slot, NAME("OpSysAndVer"), distribution.name_and_major);
}

const Ad *machine_describe(const Config *config, const char *name, GError **error)
{
    g_autoptr(ConstAd) constants = ad_parse(CONSTANTS, strlen(CONSTANTS), NULL, NULL);
    g_autoptr(AdBuilder) slot = ad_builder_new(NULL);
    ad_builder_merge(slot, constants);
    describe_distribution(slot);
    if (!set_names(slot, config, name, error) || !hardware_describe(slot, config, error) ||
        !resources_describe(slot, config, error) || !publish_knobs(slot, config, error))
        return NULL;
    return ad_builder_end(g_steal_pointer(&slot));
}

static const Expr *and_owner(const Expr *requirements, Operator comparison, const char *user)
{
    const Expr *clause =
        expr_new_binary(comparison, expr_parse_trusted("TARGET.Owner"), expr_from_string(user));
    return expr_new_binary(OP_AND, requirements, clause);
}

static const Expr *for_known_users(const char *condition, GList *refused)
{
    const Expr *requirements = expr_parse_trusted(condition);
    if (geteuid() != 0)
        requirements = and_owner(requirements, OP_IS, g_get_user_name());
    for (; refused != NULL; refused = refused->next)
        requirements = and_owner(requirements, OP_ISNT, refused->data);
    return requirements;
}

const Ad *machine_offer(const Ad *machine, GList *refused, const UnseenPaths *unseen, bool closed)
{
    const Expr *requirements = for_known_users(closed ? "false" : "START && " SEES_FOLDER, refused);
    AdBuilder *slot = ad_builder_new(machine);
    /* The server keeps this only if the worker is on its machine. */
    ad_builder_take(slot, NAME("LocalJobRequirements"),
                    for_known_users(closed ? "false" : SEES_FOLDER, refused));
    ad_builder_take(slot, NAME("Requirements"), unseen_publish(unseen, slot, requirements));
    double load = 0;
    getloadavg(&load, 1);
    ad_builder_set(slot, NAME("LoadAvg"), value_real(round(load * 100) / 100));
    return ad_builder_end(slot);
}
