/* A job's side of the search: what it takes from slots, and its programs bound for each section. */
#include "negotiator/match/index/index-private.h"

#include <string.h>

static void *plan_allocate(Index *index, size_t size)
{
    return intern_allocate(&index->plan_store, size);
}

static Viewpoint keep_viewpoint(Index *index, const Scope *scope)
{
    size_t size = scope->override_count * sizeof(Override);
    const Override *overrides = intern_enlarge(&index->plan_store, scope->overrides, size, size);
    return (Viewpoint){.scope = {scope->ad, overrides, scope->override_count}, .side = SIDE_JOB};
}

/* Jobs share a plan if they have one profile and agree in all that is read of their standing. */
Plan *plan_for(Index *index, const Job *job)
{
    Matcher *matcher = index->matcher;
    const Profile *profile = autocluster_profile(job->autocluster);
    bool by_submitter = matcher->may_offer[OFFER_PRIORITY_PREEMPTION];
    unsigned figures = job_figures(job);
    Plan **plan = &index->plans[profile->index];
    if (figures == 0 && !by_submitter && *plan != NULL)
        return *plan;

    const Scope scope = job_scope(matcher, job, figures);
    if (figures != 0 || by_submitter) {
        uint64_t key[2 + 2 * SUBMITTER_FIGURE_COUNT] = {(uintptr_t)profile,
                                                        by_submitter ? (uintptr_t)job->submitter : 0};
        for (size_t i = 0; i < scope.override_count; i++) {
            key[2 + 2 * i] = scope.overrides[i].value.type;
            key[3 + 2 * i] = (uint64_t)scope.overrides[i].value.integer;
        }
        bool is_new = false;
        size_t words = (2 + 2 * scope.override_count) * sizeof *key / sizeof(uintptr_t);
        plan = intern_record(&index->plan_store, (const uintptr_t *)key, words, sizeof(Plan *), &is_new);
    }
    if (*plan == NULL) {
        *plan = plan_allocate(index, sizeof(Plan));
        (*plan)->job = job;
        (*plan)->viewpoint = keep_viewpoint(index, &scope);
    }
    return *plan;
}

static void work_out_portions(Index *index, const Plan *plan, Cut *cut, const Name **unknown,
                              uint32_t *unknown_count)
{
    const ResourceList *resources = cut->cutter->resources;
    Asking asking;
    asking_for_amounts(&asking, &plan->viewpoint.scope, resources);
    const Viewpoint job = {.scope = asking.scope, .side = SIDE_JOB};
    cut->portions = plan_allocate(index, resources->count * sizeof(Portion));
    for (uint32_t i = 0; i < resources->count; i++) {
        Portion *portion = &cut->portions[i];
        *portion = (Portion){resources->items[i].name, NAN};
        Atom amount = atom_of_whole(sides_evaluate_alone(&index->sides, cut->cutter->amounts[i], &job, true));
        if (amount.type == LANE_UNSURE)
            unknown[(*unknown_count)++] = resources->items[i].request;
        else
            cut->impossible |= !atom_rank(amount, &portion->amount) || portion->amount < 0;
    }
}

static Cut *find_cut(Index *index, Plan *plan, const Cutter *cutter)
{
    for (Cut *cut = plan->cuts; cut != NULL; cut = cut->next)
        if (cut->cutter == cutter)
            return cut;
    Cut *cut = plan_allocate(index, sizeof *cut);
    *cut = (Cut){.next = plan->cuts, .cutter = cutter, .job = plan->viewpoint};
    plan->cuts = cut;
    if (cutter == NULL)
        return cut;
    const Name *unknown[MAX_SLOT_RESOURCES];
    uint32_t unknown_count = 0;
    work_out_portions(index, plan, cut, unknown, &unknown_count);
    Asking asking;
    asking_for_requirements(&asking, &plan->viewpoint.scope, cutter->resources, cut->portions);
    cut->job = keep_viewpoint(index, &asking.scope);
    size_t size = unknown_count * sizeof(Name *);
    cut->job.unknown = intern_enlarge(&index->plan_store, unknown, size, size);
    cut->job.unknown_count = unknown_count;
    return cut;
}

static bool is_lower_bound(Operator op)
{
    return op == OP_GREATER || op == OP_GREATER_OR_EQUAL;
}

static void add_limit(Track *track, Limit limit)
{
    for (Limit *known = track->limits; known < track->limits + track->limit_count; known++) {
        if (known->column != limit.column || !is_lower_bound(known->op) || !is_lower_bound(limit.op))
            continue;
        if (limit.number > known->number || (limit.number == known->number && limit.op == OP_GREATER))
            *known = limit;
        return;
    }
    track->limits[track->limit_count++] = limit;
}

static void limit_by_cut(Track *track)
{
    const Cutter *cutter = track->cut->cutter;
    const Portion *portions = track->cut->portions;
    for (uint32_t i = 0; i < cutter->resources->count; i++) {
        if (portions[i].amount > TOLERANCE) {
            Column *left = column_for_names(track->section, COLUMN_ATTRIBUTE, portions[i].name->key);
            add_limit(track, (Limit){left, OP_GREATER_OR_EQUAL, portions[i].amount - TOLERANCE});
        }
    }
    if (cutter->weighing >= 0 && !isnan(portions[cutter->weighing].amount))
        track->cost = cost_of_cut(portions[cutter->weighing].amount);
}

Track *plan_track(Index *index, Plan *plan, Section *section)
{
    Track **place =
        (Track **)by_leaf(&plan->tracks, &index->plan_store, section->index, index->sections->len);
    if (*place != NULL)
        return *place;
    Track *track = *place = plan_allocate(index, sizeof *track);
    track->plan = plan;
    track->section = section;
    track->serial = ++index->serial;
    track->progress.least_refused = INFINITY;
    track->cost = NAN;
    track->cut = find_cut(index, plan, section->cutter);
    track->hopeless = track->cut->impossible;
    track->doubtful = section->plain || track->cut->job.unknown_count > 0;
    track->bound = section->plain;
    track->clauses = plan_allocate(index, 0);
    track->limits =
        plan_allocate(index, section->cutter != NULL ? section->cutter->resources->count * sizeof(Limit) : 0);
    if (section->cutter != NULL)
        limit_by_cut(track);
    return track;
}

static Operator mirrored(Operator op)
{
    switch (op) {
    case OP_LESS:
        return OP_GREATER;
    case OP_LESS_OR_EQUAL:
        return OP_GREATER_OR_EQUAL;
    case OP_GREATER:
        return OP_LESS;
    case OP_GREATER_OR_EQUAL:
        return OP_LESS_OR_EQUAL;
    default:
        return op;
    }
}

static bool bind_as_limit(Index *index, Track *track, const Folded *clause, const Viewpoint *viewpoint)
{
    const Program *program = clause->program;
    const Term *terms = program->terms;
    if (program->count != 3 || program->live || program->opaque || terms[0].kind != TERM_BINARY ||
        terms[0].op < OP_LESS || terms[0].op > OP_GREATER_OR_EQUAL)
        return false;
    uint32_t slot = terms[1].kind == TERM_SLOT_ATTRIBUTE ? 1 : 2;
    uint32_t job = 3 - slot;
    if (terms[slot].kind != TERM_SLOT_ATTRIBUTE || !term_is_from_job(program, &terms[job]))
        return false;
    Atom atom = job_input(index, clause, job, viewpoint);
    if (atom.type != LANE_INTEGER && (atom.type != LANE_REAL || isnan(atom.cell.number)))
        return false;
    Column *column = column_for_names(track->section, COLUMN_ATTRIBUTE, terms[slot].name);
    add_limit(track, (Limit){column, slot == 1 ? terms[0].op : mirrored(terms[0].op), atom.cell.number});
    return true;
}

static void bind_clause(Index *index, Track *track, const Folded *clause, uint32_t root, const Viewpoint *job)
{
    if (!bind_as_limit(index, track, clause, job))
        track->clauses[track->clause_count++] = program_bind(index, track->section, clause, root, job);
}

/* A request that depends on the slot is not rounded here, but must at least not be more than is left. */
static void bind_unknown_requests(Index *index, Track *track)
{
    const Cutter *cutter = track->cut->cutter;
    const Viewpoint *job = &track->plan->viewpoint;
    folder_start_job(index->folder, job->scope.ad, &index->plan_store);
    for (uint32_t i = 0; i < cutter->resources->count; i++) {
        const Resource *resource = &cutter->resources->items[i];
        const Expr *request = ad_lookup(job->scope.ad, resource->request);
        if (!isnan(track->cut->portions[i].amount) || request == NULL ||
            cutter->amounts[i] != resource->usual_amount)
            continue;
        const Expr *left = expr_new_select(expr_new_reference(NAME("TARGET")), resource->name);
        const Expr *least =
            expr_new_binary(OP_SUBTRACT, expr_ref(request), expr_from_value(value_real(1e-6)));
        const Expr *fits = expr_new_binary(OP_ISNT, expr_new_binary(OP_GREATER, least, left),
                                           expr_from_value(value_boolean(true)));
        Folded folded = fold_expr(index->folder, sides_keep(&index->sides, fits));
        track->clauses[track->clause_count++] =
            program_bind(index, track->section, &folded, ROOT_JOB_CLAUSE, job);
    }
}

static bool job_passes_gates(Index *index, Track *track)
{
    const Conjuncts *conjuncts = &track->plan->conjuncts;
    for (uint32_t i = 0; i < conjuncts->gate_count; i++) {
        Atom atom = sides_evaluate_alone(&index->sides, conjuncts->gates[i], &track->cut->job, false);
        if (!atom_may_be_true(atom_of_whole(atom), &track->doubtful))
            return false;
    }
    return true;
}

/* Cheap clauses go first, and those that cannot be remembered last. */
static void order_clauses(Track *track)
{
    for (uint32_t i = 0; i < track->clause_count; i++) {
        Binding *clause = track->clauses[i];
        const Program *program = clause->folded.program;
        uint32_t place = i;
        for (; place > 0; place--) {
            const Program *before = track->clauses[place - 1]->folded.program;
            if (before->live * 2 + before->opaque <= program->live * 2 + program->opaque)
                break;
            track->clauses[place] = track->clauses[place - 1];
        }
        track->clauses[place] = clause;
        track->lasting_count += !program->live;
    }
}

void track_bind(Index *index, Track *track)
{
    Plan *plan = track->plan;
    track->bound = true;
    if (!plan->folded) {
        folder_start_job(index->folder, plan->job->ad, &index->plan_store);
        fold_add_conjuncts(index->folder, ad_lookup(plan->job->ad, NAME("Requirements")));
        plan->conjuncts = fold_conjuncts(index->folder);
        plan->folded = true;
    }
    track->hopeless = !job_passes_gates(index, track);
    if (track->hopeless)
        return;
    const Conjuncts *slot = &track->section->model->conjuncts;
    size_t most = plan->conjuncts.clause_count + slot->clause_count + track->cut->job.unknown_count;
    track->clauses = plan_allocate(index, most * sizeof(Binding *));
    /* Most limits merge, so they are gathered elsewhere. */
    Limit *of_cut = track->limits;
    uint32_t cut_count = track->limit_count;
    g_array_set_size(index->limits, (guint)(cut_count + most + 1));
    track->limits = (Limit *)(void *)index->limits->data;
    for (uint32_t i = 0; i < cut_count; i++)
        track->limits[i] = of_cut[i];
    if (track->cut->job.unknown_count > 0)
        bind_unknown_requests(index, track);
    for (uint32_t i = 0; i < slot->clause_count; i++)
        bind_clause(index, track, &slot->clauses[i], KNOB_COUNT + i,
                    i < track->section->model->preemption_clauses ? &plan->viewpoint : &track->cut->job);
    for (uint32_t i = 0; i < plan->conjuncts.clause_count; i++)
        bind_clause(index, track, &plan->conjuncts.clauses[i], ROOT_JOB_CLAUSE, &track->cut->job);
    order_clauses(track);
    size_t size = track->limit_count * sizeof(Limit);
    track->limits =
        memcpy(track->limit_count == cut_count ? of_cut : plan_allocate(index, size), track->limits, size);
}

void plan_find_rank(Index *index, Plan *plan)
{
    plan->ranked = true;
    const Expr *rank = ad_lookup(plan->job->ad, NAME("Rank"));
    if (rank == NULL)
        return;
    Atom atom = atom_of_whole(sides_evaluate_alone(&index->sides, rank, &plan->viewpoint, false));
    plan->rank_varies = atom.type == LANE_UNSURE;
    atom_rank(atom, &plan->fixed_rank);
    if (plan->rank_varies) {
        folder_start_job(index->folder, plan->job->ad, &index->plan_store);
        plan->rank = fold_expr(index->folder, rank);
    }
}

/* Returns the lanes that gave no number, and adds to *unsure. */
static Mask run_rank(Index *index, Binding *binding, const Leaf *leaf, Mask lanes, Cell *out, Mask *unsure)
{
    Lanes result;
    rank_run(index, binding, leaf, lanes, &result);
    *unsure |= result.types.of[LANE_UNSURE] & lanes;
    return lanes & ~lanes_numbers(&result, lanes, out) & ~*unsure;
}

static Mask run_knob(Index *index, Track *track, const Leaf *leaf, RankLevel level, Mask lanes, Cell *out,
                     Mask *unsure)
{
    const Viewpoint *job = &track->plan->viewpoint;
    RankKnob knob = level_knob(level);
    const Folded *folded = &track->section->model->knobs[knob];
    if (track->ranks[level] == NULL)
        track->ranks[level] = program_bind(index, track->section, folded, knob, job);
    lanes = run_rank(index, track->ranks[level], leaf, lanes, out, unsure);
    if (lanes == 0)
        return 0;
    if (track->exchanged_ranks[level] == NULL) {
        folder_start_job(index->folder, job->scope.ad, &index->plan_store);
        const Folded exchanged = fold_expr(index->folder, folded->source);
        track->exchanged_ranks[level] = program_bind(index, track->section, &exchanged, ROOT_JOB_RANK, job);
    }
    return run_rank(index, track->exchanged_ranks[level], leaf, lanes, out, unsure);
}

void track_rank(Index *index, Track *track, const Leaf *leaf, RankLevel level, Mask lanes, Cell *out)
{
    const Plan *plan = track->plan;
    Mask unsure = 0;
    Mask unranked = 0;
    if (track->section->plain) {
        unsure = lanes;
    } else if (level != RANK_JOB) {
        unranked = run_knob(index, track, leaf, level, lanes, out, &unsure);
    } else {
        if (track->ranks[level] == NULL)
            track->ranks[level] =
                program_bind(index, track->section, &plan->rank, ROOT_JOB_RANK, &plan->viewpoint);
        unranked = run_rank(index, track->ranks[level], leaf, lanes, out, &unsure);
    }
    track->costly_ranks |= unsure != 0 || track->ranks[level]->folded.program->opaque;
    if (unranked != 0)
        cells_set(out, unranked, (Cell){.number = level == RANK_JOB ? 0 : -INFINITY});
    while (unsure != 0) {
        unsigned lane = take_lane(&unsure);
        out[lane].number = offer_rank(index->matcher, index->job, leaf->lanes[lane].state, level);
    }
}
