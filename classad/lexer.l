/* The tokens of both syntaxes, which differ only in their strings. */

%option reentrant bison-bridge bison-locations prefix="classad_yy" extra-type="Parse *"
%option noyywrap nodefault noinput nounput never-interactive caseless full 8bit warn

%{
#include "classad/parser.h"

#define YYSTYPE CLASSAD_YYSTYPE
#define YYLTYPE size_t
#define YY_DECL static int scan(YYSTYPE *yylval_param, YYLTYPE *yylloc_param, yyscan_t yyscanner)

#define YY_USER_ACTION                         \
    yyextra->token_start = yyextra->token_end; \
    yyextra->token_end += (size_t)yyleng;

#define LITERAL(made) return (yylval->expr = (made)) != NULL ? TOKEN_LITERAL : TOKEN_CLASSAD_YYerror
#define FAIL(cause)                                                                          \
    parse_fail(yyextra, yyextra->token_start, CLASSAD_ERROR_SYNTAX, "syntax error: " cause); \
    return TOKEN_CLASSAD_YYerror

/* After an operand, the sign of "-1" is a subtraction. */
#define SPLIT_SIGN()                                   \
    if (yytext[0] == '-' && yyextra->after_operand) {  \
        yyextra->token_end = yyextra->token_start + 1; \
        yyless(1);                                     \
        return '-';                                    \
    }
%}

%s NEW OLD

SPACE       [ \t\r\n\f\v]
EXPONENT    e[-+]?[0-9]+
REAL        [0-9]*\.[0-9]+{EXPONENT}?|[0-9]+{EXPONENT}
NEW_STRING  \"([^"\\]|\\(.|\n))*\"
OLD_BODY    ([^"\\]|\\+[^\\])*
OLD_STRING  \"{OLD_BODY}\"
QUOTED_NAME '([^'\\]|\\(.|\n))*'

%%

{SPACE}+                       |
"//".*                         |
"/*"([^*]|\*+[^*/])*\*+"/"     ;
"/*"                           { FAIL("the comment is not closed"); }

true                           { LITERAL(expr_from_value(value_boolean(true))); }
false                          { LITERAL(expr_from_value(value_boolean(false))); }
undefined                      { LITERAL(expr_from_value(VALUE_OF_UNDEFINED)); }
error                          { LITERAL(expr_from_value(VALUE_OF_ERROR)); }
is|"=?="                       { return TOKEN_IS; }
isnt|"=!="                     { return TOKEN_ISNT; }
[a-z_][a-z0-9_]*               { yylval->name = name_intern(yytext, (size_t)yyleng); return TOKEN_NAME; }

-?[0-9]+                       { SPLIT_SIGN(); LITERAL(parse_integer(yyextra, yytext)); }
-?{REAL}                       { SPLIT_SIGN(); LITERAL(expr_from_value(value_real(g_ascii_strtod(yytext, NULL)))); }
-?[0-9]+\.                     { FAIL("a digit must follow the decimal point"); }

\"[^"\\]*\"                  { LITERAL(expr_from_value(value_string(yytext + 1, (size_t)yyleng - 2))); }
<NEW>{NEW_STRING}({SPACE}*{NEW_STRING})* |
<OLD>{OLD_STRING}({SPACE}*{OLD_STRING})* { LITERAL(parse_string(yyextra)); }
<OLD>\"{OLD_BODY}\\+\"{SPACE}* {
                                   /* At the very end, \" is a backslash and the closing quote. */
                                   if (yyextra->token_end == yyextra->length)
                                       LITERAL(parse_string(yyextra));
                                   FAIL("the string is not closed");
                               }
\"                             { FAIL("the string is not closed"); }
{QUOTED_NAME}({SPACE}*{QUOTED_NAME})* {
                                   yylval->name = parse_quoted_name(yyextra);
                                   return yylval->name != NULL ? TOKEN_NAME : TOKEN_CLASSAD_YYerror;
                               }
'                              { FAIL("the quoted name is not closed"); }

"||"                           { return TOKEN_OR; }
"&&"                           { return TOKEN_AND; }
"=="                           { return TOKEN_EQUAL; }
"!="                           { return TOKEN_NOT_EQUAL; }
"<="                           { return TOKEN_LESS_OR_EQUAL; }
">="                           { return TOKEN_GREATER_OR_EQUAL; }
"<<"                           { return TOKEN_SHIFT_LEFT; }
">>"                           { return TOKEN_SHIFT_RIGHT; }
">>>"                          { return TOKEN_SHIFT_RIGHT_UNSIGNED; }
"?:"                           { return TOKEN_ELVIS; }
[-+*/%<>|^&!~?:.,;=()\[\]{}]   { return yytext[0]; }
.                              { return TOKEN_CLASSAD_YYUNDEF; }
<<EOF>>                        { yyextra->token_start = yyextra->token_end; return TOKEN_YYEOF; }

%%

int classad_yylex(YYSTYPE *value, size_t *offset, void *scanner)
{
    Parse *parse = yyget_extra(scanner);
    int token = scan(value, offset, scanner);
    *offset = parse->token_start;
    parse->after_operand =
        token == TOKEN_LITERAL || token == TOKEN_NAME || token == ')' || token == ']' || token == '}';
    return token;
}

void parse_run(Parse *parse)
{
    yyscan_t scanner = NULL;
    if (yylex_init_extra(parse, &scanner) != 0)
        g_error("no memory for a scanner");
    struct yyguts_t *yyg = scanner;
    yy_scan_bytes(parse->text, (int)parse->length, scanner);
    BEGIN(parse->syntax == SYNTAX_OLD ? OLD : NEW);
    classad_yyparse(scanner, parse);
    yylex_destroy(scanner);
}
