/* The supervisor, through the interface that its clients use. Each test runs real sandboxes. */
#include <string.h>

#include "api/sandbox.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/tree.h"
#include "supervisor/plan/request.h"
#include "supervisor/record/store.h"
#include "unit.h"

struct scene {
    char folder[32];
    char *out;
    struct state state;
    struct plan plan;
    struct notifier notifier;
    struct sandbox_options options;
    struct strings words;
    struct sandbox_command command;
    unsigned heard[EVENT_EXIT + 1];
    enum remedy_kind remedy; /* of the last event but a notice */
};

static void hear(void *context, const struct event *event)
{
    struct scene *scene = context;
    scene->heard[event->kind]++;
    if (event->text && event->kind != EVENT_NOTICE)
        scene->remedy = event->remedy;
}

static int set_up(void **state, bool is_session)
{
    struct scene *scene = *state = xcalloc(1, sizeof(*scene));
    struct error err;
    memcpy(scene->folder, "/tmp/cordon-unit-XXXXXX", 24);
    assert_non_null(mkdtemp(scene->folder));
    AUTO_FREE char *state_path = path_join(scene->folder, "state");
    setenv("CORDON_STATE", state_path, 1);
    struct request *request = request_new();
    if (is_session)
        request_for_session(request);
    assert_int_equal(state_open(&scene->state, &err), 0);
    assert_int_equal(request_plan(request, state_path, &scene->plan, &err), 0);
    request_free(request);
    scene->out = path_join(scene->folder, "out");
    scene->notifier = (struct notifier){ hear, scene };
    scene->options = sandbox_defaults(&scene->plan, &scene->state, &scene->notifier);
    scene->options.only_command = is_session ? NULL : &scene->command;
    scene->options.idle_ms = 30000;
    return 0;
}

static int for_one_command(void **state)
{
    return set_up(state, false);
}

static int for_a_session(void **state)
{
    return set_up(state, true);
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    tree_remove(AT_FDCWD, scene->folder);
    state_close(&scene->state);
    plan_free(&scene->plan);
    strings_free(&scene->words);
    free(scene->out);
    free(scene);
    return 0;
}

static const struct sandbox_command *shell(struct scene *scene, const char *script)
{
    strings_free(&scene->words);
    strings_add(&scene->words, "sh");
    strings_add(&scene->words, "-c");
    strings_add(&scene->words, script);
    scene->command = (struct sandbox_command){ .words = &scene->words, .capture = true };
    return &scene->command;
}

static bool was_released(const struct scene *scene, const char *name)
{
    AUTO_FREE char *path = path_join(scene->out, name);
    return access(path, F_OK) == 0;
}

static int put(struct sandbox *sandbox, const char *path, const char *text)
{
    struct job_files files = { 0 };
    struct error err;
    assert_int_equal(job_files_add(&files, path, text, strlen(text), &err), 0);
    int status = sandbox_put(sandbox, NULL, &files)->status;
    job_files_free(&files);
    return status;
}

static void assert_changes(struct sandbox *sandbox, const char *expected)
{
    json_auto_t *wanted = json_loads(expected, 0, NULL);
    assert_true(json_equal(sandbox_changes(sandbox)->parts[RESULT_CHANGES], wanted));
}

static void test_each_call_does_its_step_and_no_later_one(void **state)
{
    struct scene *scene = *state;
    const struct sandbox_command *command = shell(scene, "cat a; mv a b; exit 3");
    scene->options.destination = scene->out;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&scene->options);
    assert_int_equal(sandbox_result(sandbox)->status, 0);
    assert_int_equal(put(sandbox, "a", "given"), 0);
    assert_int_equal(put(sandbox, "a", "again"), STATUS_FAILED);
    const struct sandbox_result *result = sandbox_exec(sandbox, command);
    assert_int_equal(result->status, 3);
    assert_int_equal(scene->heard[EVENT_EXIT], 1);
    assert_changes(sandbox, "{\"written\": [\"b\"], \"deleted\": [\"a\"]}");
    assert_false(was_released(scene, "b"));
    assert_null(sandbox_release(sandbox, NULL)->parts[RESULT_RECORD]);
    assert_true(was_released(scene, "b"));
    result = sandbox_destroy(sandbox, NULL);
    assert_int_equal(result->cleanup, VERDICT_PASS);
    assert_string_equal(buffer_text(&result->output[0]), "given");
    assert_true(record_exists(&scene->state, result->id.text));
}

static void test_a_sandbox_for_one_command_runs_no_other_and_none_twice(void **state)
{
    struct scene *scene = *state;
    struct sandbox_command other = *shell(scene, "echo ran");
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&scene->options);
    assert_int_equal(sandbox_exec(sandbox, &other)->error.code, ERROR_USAGE);
    assert_int_equal(sandbox_exec(sandbox, &scene->command)->status, 0);
    assert_int_equal(sandbox_exec(sandbox, &scene->command)->error.code, ERROR_USAGE);
    assert_int_equal(put(sandbox, "late", ""), STATUS_FAILED);
    assert_string_equal(buffer_text(&sandbox_destroy(sandbox, NULL)->output[0]), "ran\n");
}

static void test_one_that_is_freed_unused_is_proved_gone(void **state)
{
    struct scene *scene = *state;
    shell(scene, "true");
    struct sandbox *sandbox = sandbox_create(&scene->options);
    struct job_id id = sandbox_result(sandbox)->id;
    sandbox_free(&sandbox);
    json_auto_t *record = record_read(&scene->state, id.text);
    assert_true(json_field_is(json_object_get(record, "outcome"), "status", "killed"));
    assert_true(json_field_is(json_object_get(record, "cleanup"), "verdict", "pass"));
}

static void test_a_refusal_has_its_code_and_a_record(void **state)
{
    struct scene *scene = *state;
    struct error refusal;
    error_set(&refusal, "no");
    shell(scene, "true");
    scene->options.plan = NULL;
    scene->options.refusal = &refusal;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&scene->options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    json_auto_t *json = result_json(result);
    assert_int_equal(result->status, STATUS_FAILED);
    assert_int_equal(scene->heard[EVENT_ERROR], 1);
    assert_true(json_field_is(json, "code", "refused"));
    assert_true(record_exists(&scene->state, result->id.text));
}

static void test_a_limit_is_a_code_a_cause_and_a_remedy(void **state)
{
    struct scene *scene = *state;
    scene->plan.limits.of[LIMIT_TIMEOUT] = 100;
    shell(scene, "sleep 30");
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&scene->options);
    const struct error *reason = &sandbox_result(sandbox)->outcome.reason;
    assert_int_equal(sandbox_result(sandbox)->status, STATUS_TIMEOUT);
    assert_int_equal(reason->code, ERROR_LIMIT);
    assert_int_equal(reason->remedy, REMEDY_RAISE_LIMIT);
    assert_string_equal(reason->detail, "timeout");
    assert_null(strstr(reason->text, "--"));
    assert_true(scene->heard[EVENT_LIMIT] && !scene->heard[EVENT_EXIT]);
}

static void test_a_held_output_is_a_finding(void **state)
{
    struct scene *scene = *state;
    shell(scene, "echo '<script>0</script>' > page.html; touch plain");
    scene->options.destination = scene->out;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&scene->options);
    assert_int_equal(sandbox_result(sandbox)->status, STATUS_HELD);
    assert_int_equal(scene->heard[EVENT_FINDING], 1);
    assert_int_equal(scene->remedy, REMEDY_ALLOW_OUTPUT);
    assert_true(was_released(scene, "plain") && !was_released(scene, "page.html"));
}

static void test_a_key_runs_its_command_once(void **state)
{
    struct scene *scene = *state;
    shell(scene, "od -An -N8 -tx8 /dev/urandom; exit 4");
    scene->options.key = "once";
    struct sandbox *first = sandbox_run(&scene->options);
    struct job_id id = sandbox_result(first)->id;
    AUTO_FREE char *printed = xstrdup(buffer_text(&sandbox_result(first)->output[0]));
    sandbox_free(&first);
    AUTO_SANDBOX struct sandbox *second = sandbox_run(&scene->options);
    assert_int_equal(sandbox_result(second)->status, 4);
    assert_string_equal(sandbox_result(second)->id.text, id.text);
    assert_string_equal(buffer_text(&sandbox_result(second)->output[0]), printed);
}

static void test_the_same_calls_work_on_a_session_from_another_handle(void **state)
{
    struct scene *scene = *state;
    AUTO_SANDBOX struct sandbox *made = sandbox_create(&scene->options);
    struct job_id id = sandbox_result(made)->id;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_attach(&scene->options, id.text);
    assert_int_equal(put(made, "a", "given"), 0);
    const struct sandbox_result *result =
        sandbox_exec(sandbox, shell(scene, "cat a; mv a b; exit 3"));
    assert_int_equal(result->status, 3);
    assert_string_equal(buffer_text(&result->output[0]), "given");
    assert_changes(sandbox, "{\"written\": [\"b\"], \"deleted\": [\"a\"]}");
    assert_string_equal(buffer_text(&sandbox_list(sandbox, "")->output[0]), "b\t5 bytes\n");
    assert_int_equal(sandbox_release(sandbox, &(struct sandbox_release){ "b", scene->out })->status,
                     0);
    assert_int_equal(sandbox_exec(sandbox, shell(scene, "touch c"))->status, 0);
    assert_true(was_released(scene, "b") && !was_released(scene, "c"));
    result = sandbox_destroy(sandbox, &(struct sandbox_release){ .destination = scene->out });
    assert_int_equal(result->cleanup, VERDICT_PASS);
    assert_true(was_released(scene, "c"));
    assert_int_equal(sandbox_exec(made, shell(scene, "true"))->error.code, ERROR_NO_SANDBOX);
}

static void test_a_commands_timeout_leaves_its_session(void **state)
{
    struct scene *scene = *state;
    const struct plan additions = { .limits.of[LIMIT_TIMEOUT] = 100 };
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&scene->options);
    shell(scene, "sleep 30");
    scene->command.additions = &additions;
    assert_int_equal(sandbox_exec(sandbox, &scene->command)->outcome.reason.code, ERROR_LIMIT);
    assert_int_equal(scene->remedy, REMEDY_RAISE_LIMIT);
    assert_int_equal(sandbox_exec(sandbox, shell(scene, "true"))->status, 0);
    assert_int_equal(sandbox_destroy(sandbox, NULL)->status, 0);
}

#define ONE_COMMAND(test) cmocka_unit_test_setup_teardown(test, for_one_command, tear_down)
#define SESSION(test) cmocka_unit_test_setup_teardown(test, for_a_session, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ONE_COMMAND(test_each_call_does_its_step_and_no_later_one),
        ONE_COMMAND(test_a_sandbox_for_one_command_runs_no_other_and_none_twice),
        ONE_COMMAND(test_one_that_is_freed_unused_is_proved_gone),
        ONE_COMMAND(test_a_refusal_has_its_code_and_a_record),
        ONE_COMMAND(test_a_limit_is_a_code_a_cause_and_a_remedy),
        ONE_COMMAND(test_a_held_output_is_a_finding),
        ONE_COMMAND(test_a_key_runs_its_command_once),
        SESSION(test_the_same_calls_work_on_a_session_from_another_handle),
        SESSION(test_a_commands_timeout_leaves_its_session),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
