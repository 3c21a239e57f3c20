/* The inspector's life: confine itself, then answer requests until the supervisor leaves. */
#pragma once

int inspector_main(void);
