/* The parsers of HTTP and SOCKS5 messages. */
#include "features/proxy/http_head.h"
#include "features/proxy/proxy_server.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

static struct arena arena;

static void release(void)
{
    arena_release(&arena);
    harness_leave();
}

TestSuite(net_messages, .fini = release);

Test(net_messages, a_request_goes_on_without_what_was_meant_for_the_proxy)
{
    static const char head[] = "GET HTTP://Example.org.:80?q#part HTTP/1.1\n"
                               "Host: other.test\r\n"
                               "Proxy-Connection: keep-alive\r\n"
                               "connection: X-Hop, Close\r\n"
                               "x-hop: 1\r\n"
                               "Upgrade: h2c\r\n"
                               "Accept:  */* \r\n\n";
    struct http_request request;
    cr_assert_null(http_parse_request(&arena, head, strlen(head), &request));
    cr_assert(request.last);
    cr_assert_str_eq(http_format_request(&arena, &request, NULL),
                     "GET /?q HTTP/1.1\r\nHost: example.org\r\nAccept: */*\r\n"
                     "Connection: close\r\n\r\n");
}

Test(net_messages, a_request_that_could_be_read_two_ways_is_refused)
{
    static const char *const first_lines[] = {"GET  http://a/ HTTP/1.1",
                                              "GET http://a/ b HTTP/1.1",
                                              "GET http://a/\tb HTTP/1.1",
                                              "GET http://a/ HTTP/2.0",
                                              "GET http://a/",
                                              "GET http://a\\@b/ HTTP/1.1",
                                              "GET http:///a HTTP/1.1",
                                              "GET https://a/ HTTP/1.1",
                                              "GET http://a:0/ HTTP/1.1",
                                              "CONNECT a HTTP/1.1",
                                              "CONNECT a:1/ HTTP/1.1",
                                              "CONNECT ::1:80 HTTP/1.1",
                                              "CONNECT [1.2.3.4]:1 HTTP/1.1",
                                              "CONNECT 1.2.3.4.5:1 HTTP/1.1"};
    static const char *const headers[] = {
        "A : b",
        "A: b\r\n c",
        "A: b\rC: d",
        ": b",
        "A",
        "Content-Length: +1",
        "Content-Length: 1, 1",
        "Content-Length: 9223372036854775808",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 0"};
    for (size_t i = 0; i < COUNT(first_lines) + COUNT(headers); i++) {
        const char *head = i < COUNT(headers)
                               ? fmt("PUT http://a/ HTTP/1.1\r\n%s\r\n\r\n", headers[i])
                               : fmt("%s\r\n\r\n", first_lines[i - COUNT(headers)]);
        struct http_request request;
        cr_assert_not_null(http_parse_request(&arena, head, strlen(head), &request), "%s", head);
    }
}

Test(net_messages, a_responses_body_is_framed_as_its_request_and_status_say)
{
    static const struct {
        const char *method;
        const char *head;
        enum body_state state;
    } cases[] = {
        {"GET", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", BODY_FIXED_LENGTH},
        {"GET", "HTTP/1.1 200\r\nTransfer-Encoding: Chunked\r\n\r\n", BODY_CHUNKED},
        {"GET", "HTTP/1.0 404 Not Found\r\n\r\n", BODY_UNTIL_CLOSE},
        {"GET", "HTTP/1.1 204 \r\n\r\n", BODY_DONE},
        {"GET", "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", BODY_DONE},
        {"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n", BODY_DONE},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct http_response response;
        const char *head = cases[i].head;
        cr_assert_null(http_parse_response(&arena, head, strlen(head), cases[i].method, &response));
        cr_assert_eq(response.body.state, cases[i].state, "%s", head);
    }
}

Test(net_messages, a_loose_response_is_repaired_or_rejected)
{
    static const struct {
        const char *fields;
        const char *forwarded; /* NULL if it is rejected */
        enum body_state state;
    } cases[] = {
        {"Content-Length: 2, 2", "Content-Length: 2", BODY_FIXED_LENGTH},
        {"Content-Length: 2\r\ncontent-length: 2", "Content-Length: 2", BODY_FIXED_LENGTH},
        {"Content-Length \t: 2", "Content-Length: 2", BODY_FIXED_LENGTH},
        {"Content-Length: 9\r\nTransfer-Encoding: chunked", "Transfer-Encoding: chunked",
         BODY_CHUNKED},
        {"Transfer-Encoding: gzip,\r\n chunked", "Transfer-Encoding: gzip, chunked", BODY_CHUNKED},
        {"Transfer-Encoding: gzip\r\nContent-Length: 2", "Transfer-Encoding: gzip",
         BODY_UNTIL_CLOSE},
        {"A: b\r\n c\n\td", "A: b   c \td", BODY_UNTIL_CLOSE},
        {"Content-Length: 2, 3", NULL, BODY_DONE},
        {"Content-Length:", NULL, BODY_DONE},
        {"Content Length: 2", NULL, BODY_DONE},
        {" A: b", NULL, BODY_DONE},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct http_response response;
        const char *head = text_format(&arena, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", cases[i].fields);
        const char *problem = http_parse_response(&arena, head, strlen(head), "GET", &response);
        cr_assert_eq(!problem, cases[i].forwarded != NULL, "%s", head);
        if (problem)
            continue;
        cr_assert_eq(response.body.state, cases[i].state, "%s", head);
        cr_assert_str_eq(http_format_response(&arena, &response, false),
                         text_format(&arena, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", cases[i].forwarded));
    }
}

Test(net_messages, a_chunked_body_ends_in_the_same_place_however_it_arrives)
{
    unsigned seed = 6;
    for (int round = 0; round < 500; round++) {
        struct buffer bytes = {0};
        for (int chunks = rand_r(&seed) % 5; chunks > 0; chunks--) {
            int size = 5 + rand_r(&seed) % 300;
            buffer_format(&arena, &bytes, "%X%s\r\n%*s\r\n", size,
                          size % 2   ? ";a=b"
                          : size % 4 ? " ;a"
                                     : "",
                          size, "0\r\n\r\n");
        }
        buffer_format(&arena, &bytes, "0\r\n%s\r\n", round % 2 ? "Sum: 1\r\n" : "");
        size_t length = bytes.length;
        buffer_format(&arena, &bytes, "%-40s", "GET");

        struct http_body body = {.state = BODY_CHUNKED};
        size_t at = 0;
        while (body.state != BODY_DONE && body.state != BODY_MALFORMED && at <= length)
            at += http_body_scan(&body, bytes.data + at, 1 + (size_t)rand_r(&seed) % 40);
        cr_assert(body.state == BODY_DONE && at == length, "%s", bytes.data);
    }
}

Test(net_messages, loosely_framed_chunks_are_malformed)
{
    static const char *const bodies[] = {"\r\n",    "1\na",           "1;a\nb",
                                         "1\r\nab", "1\r\na\n",       "-1\r\n",
                                         "0x1\r\n", "0\r\nA: b\n",    "10000000000000000\r\n",
                                         "1 0\r\n", "0\r\n a: b\r\n", "0\r\nGET /a:b HTTP/1.1\r\n"};
    for (size_t i = 0; i < COUNT(bodies); i++) {
        struct http_body body = {.state = BODY_CHUNKED};
        http_body_scan(&body, bodies[i], strlen(bodies[i]));
        cr_assert_eq(body.state, BODY_MALFORMED, "%s", bodies[i]);
    }
}

Test(net_messages, socks_waits_for_a_whole_request_and_serves_only_connect)
{
    uint8_t request[] = {5, 1, 0, 3, 2, 'A', '.', 1, 2};
    for (size_t length = 0; length < sizeof request; length++)
        cr_assert_eq(socks_parse_request(request, length).length, 0);
    struct socks_message message = socks_parse_request(request, sizeof request);
    cr_assert(message.length == sizeof request && message.reply == SOCKS_SUCCESS);
    cr_assert_str_eq(endpoint_text(&arena, &message.target, 0), "a:258");
    request[1] = 2;
    cr_assert_eq(socks_parse_request(request, sizeof request).reply, SOCKS_BAD_COMMAND);
    request[3] = 2;
    cr_assert_eq(socks_parse_request(request, sizeof request).reply, SOCKS_BAD_ADDRESS_TYPE);
    cr_assert_eq(socks_parse_greeting((const uint8_t[]){5, 2, 2, 0}, 4).reply, SOCKS_SUCCESS);
    cr_assert_eq(socks_parse_greeting((const uint8_t[]){5, 1, 2}, 3).reply, SOCKS_NO_METHOD);
}
