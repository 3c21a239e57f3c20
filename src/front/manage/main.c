/* cordon-manage. The commands that look after the state folder: change sets, jobs, profiles and the
 * log. */
#include "front/common/cli.h"

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "changes", command_changes, EXIT_USAGE },
        { "diff", command_diff, EXIT_USAGE },
        { "apply", command_apply, EXIT_USAGE },
        { "undo", command_undo, EXIT_USAGE },
        { "discard", command_discard, EXIT_USAGE },
        { "cache", command_cache, EXIT_USAGE },
        { "doctor", command_doctor, EXIT_USAGE },
        { "setup", command_setup, EXIT_USAGE },
        { "offer-setup", command_offer_setup, EXIT_USAGE },
        { "profile", command_profile, EXIT_USAGE },
        { "release", command_release, EXIT_USAGE },
        { "ps", command_ps, EXIT_USAGE },
        { "allow", command_allow, EXIT_USAGE },
        { "kill", command_kill, EXIT_USAGE },
        { "gc", command_gc, EXIT_USAGE },
        { "hold-work", command_hold_work, EXIT_USAGE },
        { "pause", command_pause, EXIT_USAGE },
        { "resume", command_resume, EXIT_USAGE },
        { "log", command_log, EXIT_USAGE },
        { "sign", command_sign, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
