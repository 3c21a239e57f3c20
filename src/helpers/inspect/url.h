/* What a browser does with a URL, and with the URLs of a style sheet. Each answer completes
 * "it has ...", and is NULL for what is harmless. */
#pragma once

#include <stddef.h>

enum url_use {
    URL_LINK,     /* followed on a click */
    URL_MEDIA,    /* loaded as a picture, sound or font, which runs no script */
    URL_DOCUMENT, /* loaded as something that may load or run more */
};

const char *url_danger(const char *url, enum url_use use);
/* For URLs among other words, apart by any of `separators`. */
const char *url_list_danger(const char *list, const char *separators, enum url_use use);
const char *css_danger(const char *css, size_t size);
