#include <string.h>

#include "base/formats/tree.h"
#include "unit.h"

#define BYTES(text) text, sizeof(text) - 1

static const struct node *parse(struct tree *tree, const char *data, size_t size)
{
    struct error err;
    if (tree_parse(tree, data, size, &err) < 0)
        fail_msg("%s", err.text);
    return tree->documents.items[0];
}

static void assert_refused(const char *data, size_t size, const char *reason)
{
    AUTO_TREE struct tree tree = { 0 };
    struct error err = { 0 };
    assert_int_equal(tree_parse(&tree, data, size, &err), -1);
    if (!strstr(err.text, reason))
        fail_msg("wanted \"%s\" in: %s", reason, err.text);
}

static struct digest digest_of_text(const char *data, size_t size)
{
    AUTO_TREE struct tree tree = { 0 };
    return node_digest(parse(&tree, data, size));
}

TEST(values_know_their_place_in_characters)
{
    AUTO_TREE struct tree yaml = { 0 };
    AUTO_TREE struct tree json = { 0 };
    const struct node *nodes[] = {
        node_get(parse(&yaml, BYTES("a: 1\r\n\"é\":  b\n")), "é"),
        node_get(parse(&json, BYTES("{\"a\": 1,\n\t\"é\": \"b\"}")), "é"),
    };
    for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
        assert_string_equal(nodes[i]->text, "b");
        assert_int_equal(nodes[i]->at.line, 2);
        assert_int_equal(nodes[i]->at.column, 7);
    }
}

TEST(every_spelling_of_the_same_content_has_one_digest)
{
    static const struct {
        const char *data;
        size_t size;
    } spellings[] = {
        { BYTES("\xef\xbb\xbf# note\r\nb: ~\r\na: [1, \"\\U0001F600\"]\r\n") },
        { BYTES("{\n\t\"a\": [1, \"\\ud83d\\ude00\"],\n\t\"b\"\n:null}") },
        { BYTES("{a: [1, \xf0\x9f\x98\x80,], b: }") },
        { BYTES("---\n<<: [{a: [1, \xf0\x9f\x98\x80]}, {a: 2, b: 3}]\nb:\n...\n") },
        { BYTES("\xff\xfe"
                "a\0:\0 \0[\0"
                "1\0,\0\x3d\xd8\x00\xde]\0\n\0b\0:\0") },
        { BYTES("\xfe\xff\0a\0:\0 \0[\0"
                "1\0,\xd8\x3d\xde\x00\0]\0\r\0b\0:") },
    };
    struct digest clean = digest_of_text(BYTES("a:\n- 1\n- \xf0\x9f\x98\x80\nb:\n"));
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        struct digest digest = digest_of_text(spellings[i].data, spellings[i].size);
        assert_true(digest_equal(&digest, &clean));
    }
    struct digest other = digest_of_text(BYTES("a:\n- \xf0\x9f\x98\x80\n- 1\nb:\n"));
    assert_false(digest_equal(&other, &clean));
}

TEST(faults_are_refused_with_their_place)
{
    assert_refused(BYTES("a: 1\nb: 2\n'a': 3"), "line 3, column 1: the key \"a\" is repeated");
    assert_refused(BYTES("{\"a\": 1, \"\\u0061\": 2}"), "line 1, column 10: the key");
    assert_refused(BYTES("a: \"x\\0y\""), "line 1, column 4: this text holds a NUL");
    assert_refused(BYTES("{\"a\": \"x\\u0000\"}"), "NUL");
    assert_refused(BYTES("a: 1\nb\0"), "line 2, column 2: there is a NUL");
    assert_refused(BYTES("a: caf\xe9"), "line 1, column 7: this is not Unicode");
    assert_refused(BYTES("é:\n\tb: 1"), "not tabs");
    assert_refused(BYTES("a: [*.csv]"), "in quotes");
    assert_refused(BYTES("{\"a\": [1"), "not valid JSON: expected a comma or ], but the file ends");
    assert_refused(BYTES("a: &x [*x]"), "inside the value that it names");
    assert_refused(BYTES("[a]: 1"), "a key must be plain text");
    assert_refused(BYTES("%TAG ! x\n---\na: 1"), "%TAG");
}

TEST(bombs_are_refused)
{
    AUTO_BUFFER struct buffer laughs = { 0 };
    AUTO_BUFFER struct buffer chain = { 0 };
    AUTO_BUFFER struct buffer deep = { 0 };
    buffer_add_text(&laughs, "k0: &a0 x\n");
    buffer_add_text(&chain, "k0: &a0 x\n");
    for (int i = 1; i < 100; i++) {
        buffer_format(&laughs, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
        buffer_format(&chain, "k%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    buffer_add_text(&deep, "a: ");
    for (int i = 0; i < 500000; i++)
        buffer_add_text(&deep, "[");
    assert_refused(laughs.data, laughs.size, "holds too much");
    assert_refused(chain.data, chain.size, "nested more than");
    assert_refused(deep.data, deep.size, "nested more than");
    assert_refused(deep.data + 3, deep.size - 3, "nested more than");
}

TEST(a_file_may_have_several_documents)
{
    AUTO_TREE struct tree tree = { 0 };
    parse(&tree, BYTES("---\na: !reset 1\n---\n---\na: '2'\n"));
    assert_int_equal(tree.documents.count, 2);
    assert_string_equal(node_get(tree.documents.items[0], "a")->tag, "!reset");
    assert_true(node_get(tree.documents.items[1], "a")->quoted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_know_their_place_in_characters),
        cmocka_unit_test(every_spelling_of_the_same_content_has_one_digest),
        cmocka_unit_test(faults_are_refused_with_their_place),
        cmocka_unit_test(bombs_are_refused),
        cmocka_unit_test(a_file_may_have_several_documents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
