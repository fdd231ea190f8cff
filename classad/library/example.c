/* Prints the slots of a file that match a job, each with the job's rank of it:
 *
 *     cc example.c $(pkg-config --cflags --libs haggle-classad)
 *     ./a.out slots.ads '[ Requirements = TARGET.Memory >= 4096; Rank = TARGET.Mips ]'
 */
#include <haggle-classad.h>

#include <stdio.h>
#include <stdlib.h>

static bool print_if_matching(const HaggleAd *slot, void *job)
{
    if (!haggle_match(job, slot))
        return true;
    HaggleExpr *rank = haggle_evaluate(haggle_ad_lookup(job, "Rank"), job, slot);
    const char *name = haggle_expr_string(haggle_ad_lookup(slot, "Name"));
    printf("%s %g\n", name != NULL ? name : "unnamed", haggle_expr_real(rank, 0));
    haggle_expr_free(rank);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fprintf(stderr, "usage: %s SLOTS-FILE JOB-AD\n", argv[0]);
        return 2;
    }
    char *error = NULL;
    HaggleAd *job = haggle_ad_parse(argv[2], &error);
    bool done = job != NULL && haggle_ads_read(argv[1], print_if_matching, job, &error);
    if (!done)
        (void)fprintf(stderr, "%s\n", error);
    free(error);
    haggle_ad_free(job);
    return done ? 0 : 1;
}
