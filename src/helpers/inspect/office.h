/* What the readers of office documents share. Each answer is NULL for what is harmless. */
#pragma once

#include "helpers/inspect/markup.h"

/* An element of OOXML or ODF. `space` is its namespace, up to a line end. */
const char *office_element_danger(const char *space, const struct element *element);
/* The instruction of a Word field, such as `DDEAUTO program topic`. */
const char *field_danger(const char *instruction);
/* A formula in a workbook. */
const char *formula_danger(const char *formula);

void inspect_compound_file(struct inspection *inspection, const struct subject *subject);
void inspect_rtf(struct inspection *inspection, const struct subject *subject);
