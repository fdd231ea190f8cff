/* An ad that stands for many machines or jobs. An attribute that calls random(), or names Index, Exponential
 * or Normal, is drawn anew for each of them. The rest are shared, and stay expressions. */
#pragma once

#include "classad/eval.h"

/* Sets the error, and is false. */
#define INVALID_INPUT(error, ...) \
    (g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, __VA_ARGS__), false)

typedef struct {
    const Ad *ad;
    const Ad *shared; /* without the drawn attributes and the controls */
    GPtrArray *drawn; /* of const Name, each after those that it reads */
    char *origin;     /* file:line */
    const UserMaps *user_maps;
} AdTemplate;

/* `controls` are the NULL-terminated names that steer the simulator, and are no part of what is made. */
AdTemplate *ad_template_new(const Ad *ad, const char *const *controls, const UserMaps *maps, const char *path,
                            size_t line);
void ad_template_free(AdTemplate *template);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdTemplate, ad_template_free)
/* One instance, to be checked. */
const Ad *ad_template_sample(const AdTemplate *template);

/* The values of one instance. They depend on the seed and the calls made, and on nothing else. */
typedef struct {
    const AdTemplate *template;
    Evaluator *evaluator;
    GRand *random;
    GArray *values; /* of Override */
} Draw;

/* `place` tells templates apart, so that adding one leaves the others' numbers alone. */
void draw_init(Draw *draw, const AdTemplate *template, uint64_t seed, uint32_t place);
void draw_clear(Draw *draw);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draw, draw_clear)

/* Draws the next instance, for which time() is `now`. */
void draw_next(Draw *draw, int64_t index, int64_t now);
/* The instance as an ad. */
AdBuilder *draw_builder(const Draw *draw);
/* An attribute of the instance, with fresh random numbers. */
Value draw_value(Draw *draw, const Name *name);
/* Leaves *number alone if the attribute is absent. Fails unless it is a number from 0 to `most`. */
bool draw_number(Draw *draw, const Name *name, double most, double *number, GError **error);
/* Of mean 1. */
double draw_exponential(Draw *draw);
