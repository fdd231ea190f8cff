/* The grammar of expressions and bracketed ads. A location is a byte offset. */

%define api.pure full
%define api.prefix {classad_yy}
%define api.token.prefix {TOKEN_}
%define api.location.type {size_t}
%define parse.error custom
%locations
%expect 0
%param {void *scanner}
%parse-param {Parse *parse}

%code requires {
#include "classad/parse.h"
}

%code provides {
int classad_yylex(CLASSAD_YYSTYPE *value, size_t *offset, void *scanner);
}

%code {
#include "classad/limits.h"

#define YYLLOC_DEFAULT(current, rhs, count) ((current) = YYRHSLOC(rhs, (count) > 0))
/* A level of nesting holds at most five symbols on the stack. */
#define YYMAXDEPTH (5 * LIMIT_NESTING + 10)

/* A chain such as a + b + c deepens the tree without filling the stack, so each node is checked. */
#define BUILD(result, made)                             \
    do {                                                \
        (result) = (made);                              \
        if ((result) == NULL)                           \
            YYERROR;                                    \
        if (expr_depth(result) > LIMIT_NESTING) {       \
            expr_unref(result);                         \
            parse_fail_too_deep(parse, yyloc);          \
            YYERROR;                                    \
        }                                               \
    } while (0)

#define BINARY(result, op, left, right) BUILD(result, expr_new_binary(op, left, right))
#define NODE(kind, ...) \
    expr_new(kind, NULL, (const Expr *[]){__VA_ARGS__}, G_N_ELEMENTS(((const Expr *[]){__VA_ARGS__})))

/* Gives up the parser's reference to a name once a node has its own. */
static const Expr *using_name(const Name *name, const Expr *node)
{
    name_unref(name);
    return node;
}

/* Called only when the stack is full. */
static void yyerror(const size_t *offset, G_GNUC_UNUSED void *scanner, Parse *parse,
                    G_GNUC_UNUSED const char *message)
{
    parse_fail_too_deep(parse, *offset);
}
}

%union {
    const Expr *expr;
    const Name *name;
    GPtrArray *items;
    AdBuilder *builder;
}

%token <expr> LITERAL "a value"
%token <name> NAME "a name"
%token ELVIS "?:"

%type <expr> expr operation fallback postfix
%type <name> attribute
%type <items> items arguments
%type <builder> attributes

%destructor { expr_unref($$); } <expr>
%destructor { name_unref($$); } <name>
%destructor { g_ptr_array_unref($$); } <items>
%destructor { ad_builder_free($$); } <builder>

%left OR
%left AND
%left '|'
%left '^'
%left '&'
%left EQUAL NOT_EQUAL IS ISNT
%left '<' '>' LESS_OR_EQUAL GREATER_OR_EQUAL
%left SHIFT_LEFT SHIFT_RIGHT SHIFT_RIGHT_UNSIGNED
%left '+' '-'
%left '*' '/' '%'
%precedence UNARY

%%

text:
    expr                                     { parse->result = $1; }

expr:
    operation
  | operation '?' expr ':' expr              { BUILD($$, NODE(EXPR_CONDITIONAL, $1, $3, $5)); }
  | operation '?' ':' expr                   { BINARY($$, OP_ELVIS, $1, $4); }

operation:
    postfix
  | postfix ELVIS fallback                   { BINARY($$, OP_ELVIS, $1, $3); }
  | operation OR operation                   { BINARY($$, OP_OR, $1, $3); }
  | operation AND operation                  { BINARY($$, OP_AND, $1, $3); }
  | operation '|' operation                  { BINARY($$, OP_BIT_OR, $1, $3); }
  | operation '^' operation                  { BINARY($$, OP_BIT_XOR, $1, $3); }
  | operation '&' operation                  { BINARY($$, OP_BIT_AND, $1, $3); }
  | operation EQUAL operation                { BINARY($$, OP_EQUAL, $1, $3); }
  | operation NOT_EQUAL operation            { BINARY($$, OP_NOT_EQUAL, $1, $3); }
  | operation IS operation                   { BINARY($$, OP_IS, $1, $3); }
  | operation ISNT operation                 { BINARY($$, OP_ISNT, $1, $3); }
  | operation '<' operation                  { BINARY($$, OP_LESS, $1, $3); }
  | operation '>' operation                  { BINARY($$, OP_GREATER, $1, $3); }
  | operation LESS_OR_EQUAL operation        { BINARY($$, OP_LESS_OR_EQUAL, $1, $3); }
  | operation GREATER_OR_EQUAL operation     { BINARY($$, OP_GREATER_OR_EQUAL, $1, $3); }
  | operation SHIFT_LEFT operation           { BINARY($$, OP_SHIFT_LEFT, $1, $3); }
  | operation SHIFT_RIGHT operation          { BINARY($$, OP_SHIFT_RIGHT, $1, $3); }
  | operation SHIFT_RIGHT_UNSIGNED operation { BINARY($$, OP_SHIFT_RIGHT_UNSIGNED, $1, $3); }
  | operation '+' operation                  { BINARY($$, OP_ADD, $1, $3); }
  | operation '-' operation                  { BINARY($$, OP_SUBTRACT, $1, $3); }
  | operation '*' operation                  { BINARY($$, OP_MULTIPLY, $1, $3); }
  | operation '/' operation                  { BINARY($$, OP_DIVIDE, $1, $3); }
  | operation '%' operation                  { BINARY($$, OP_MODULO, $1, $3); }
  | '-' operation %prec UNARY                { BUILD($$, expr_new_unary(OP_NEGATE, $2)); }
  | '+' operation %prec UNARY                { BUILD($$, expr_new_unary(OP_PLUS, $2)); }
  | '!' operation %prec UNARY                { BUILD($$, expr_new_unary(OP_NOT, $2)); }
  | '~' operation %prec UNARY                { BUILD($$, expr_new_unary(OP_BIT_NOT, $2)); }

/* Written without a space, ?: binds tighter than the unary operators. */
fallback:
    postfix
  | postfix ELVIS fallback                   { BINARY($$, OP_ELVIS, $1, $3); }

postfix:
    LITERAL
  | postfix '.' NAME                         { BUILD($$, using_name($3, expr_new_select($1, $3))); }
  | postfix '[' expr ']'                     { BUILD($$, NODE(EXPR_SUBSCRIPT, $1, $3)); }
  | NAME                                     { $$ = using_name($1, expr_new_reference($1)); }
  | '.' NAME                                 { $$ = using_name($2, expr_new(EXPR_ABSOLUTE, $2, NULL, 0)); }
  | NAME '(' ')'                             { $$ = using_name($1, expr_new_call($1, NULL, 0)); }
  | NAME '(' arguments ')'                   { BUILD($$, using_name($1, parse_call(parse, @1, $1, $3))); }
  | '(' expr ')'                             { BUILD($$, NODE(EXPR_PARENTHESES, $2)); }
  | '{' '}'                                  { $$ = expr_new_list(NULL, 0); }
  | '{' items '}'                            { BUILD($$, parse_list($2)); }
  | '[' ']'                                  { $$ = expr_new_ad(ad_builder_end(ad_builder_new(NULL))); }
  | '[' attributes semicolons ']'            { BUILD($$, expr_new_ad(ad_builder_end($2))); }

items:
    expr                                     { $$ = parse_items_new($1); }
  | items ',' expr                           { g_ptr_array_add($$ = $1, (gpointer)$3); }

arguments:
    expr                                     { $$ = parse_items_new($1); }
  | arguments separator expr                 { g_ptr_array_add($$ = $1, (gpointer)$3); }

separator: ',' | ';'

attributes:
    semicolons attribute expr                { ad_builder_take($$ = ad_builder_new(NULL), $2, $3); name_unref($2); }
  | attributes semicolons ';' attribute expr { ad_builder_take($$ = $1, $4, $5); name_unref($4); }

semicolons: %empty | semicolons ';'

attribute:
    NAME '=' {
        $$ = $1;
        if ($1->length == 0) {
            name_unref($1);
            parse_fail(parse, @1, CLASSAD_ERROR_SYNTAX, "syntax error: an attribute's name cannot be empty");
            YYERROR;
        }
    }

%%

static int yyreport_syntax_error(const yypcontext_t *context, G_GNUC_UNUSED void *scanner, Parse *parse)
{
    yysymbol_kind_t expected = YYSYMBOL_YYEMPTY;
    bool only_one = yypcontext_expected_tokens(context, &expected, 1) == 1 && expected != YYSYMBOL_YYEOF;
    parse_fail_at_token(parse, only_one ? yysymbol_name(expected) : NULL);
    return 0;
}
