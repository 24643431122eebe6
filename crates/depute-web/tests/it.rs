//! Every address here is a listener of the test's own.

#![allow(missing_docs, clippy::unwrap_used)]

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::Arc,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_testkit::assert_has;
use depute_types::{AccessFilter, HostAccess, ResultBounds, RunId, Tool, ToolContext};
use depute_web::WebFetch;
use parking_lot::Mutex;
use serde_json::json;

/// A rule names `127.0.0.1`, and every other host is allowed as by `--allow-network`.
struct Named;

impl AccessFilter for Named {
    fn withholds(&self, _: &Utf8Path) -> Option<String> {
        None
    }

    fn locks(&self, _: &Utf8Path) -> Option<String> {
        None
    }

    fn withheld(&self) -> Vec<Utf8PathBuf> {
        Vec::new()
    }

    fn access(&self, host: &str, _: u16) -> HostAccess {
        if host == "127.0.0.1" {
            HostAccess::Named
        } else {
            HostAccess::Public
        }
    }
}

struct Site {
    port: u16,
    visits: Arc<Mutex<Vec<String>>>,
    tool: WebFetch,
}

impl Site {
    /// `serve` is given the path, and writes from the status on.
    fn new(serve: impl Fn(&str, &mut TcpStream) -> std::io::Result<()> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let visits = Arc::<Mutex<Vec<String>>>::default();
        let site = Self {
            port: listener.local_addr().unwrap().port(),
            visits: visits.clone(),
            tool: WebFetch::new(),
        };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let path = head[0].split(' ').nth(1).unwrap();
                visits.lock().push(path.into());
                let _ = stream
                    .write_all(b"HTTP/1.0 ")
                    .and_then(|()| serve(path, &mut stream));
            }
        });
        site
    }

    fn of(headers: &'static str, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self::new(move |_, stream| {
            write!(stream, "200 OK\r\n{headers}\r\n\r\n").and_then(|()| stream.write_all(&body))
        })
    }

    async fn fetch_from(&self, host: &str, path: &str, offset: usize) -> Result<String, String> {
        let mut context = ToolContext::new(RunId::new("run"), "tester");
        context.access_filter = Some(Arc::new(Named));
        let arguments =
            json!({"url": format!("http://{host}:{}{path}", self.port), "offset": offset});
        self.tool
            .call(arguments, &context)
            .await
            .map(|output| output.text)
            .map_err(|error| error.to_string())
    }

    async fn fetch(&self, path: &str) -> Result<String, String> {
        self.fetch_from("127.0.0.1", path, 0).await
    }
}

const HTML: &str = "content-type: text/html";

#[tokio::test]
async fn a_page_keeps_its_headings_code_and_links_and_loses_its_scripts() {
    let page = "<script>alert(1)</script><style>p {}</style><h1>Title</h1><p>See <a href='../b.html' title='t'>that</a>.\
        <img src='data:image/png;base64,AAAA'><pre><code>fn a() {\n    b &lt; c\n}</code></pre>";
    let site = Site::of(HTML, page);
    let expected = format!(
        "# Title\n\nSee [that](http://127.0.0.1:{}/b.html).\n\n```\nfn a() {{\n    b < c\n}}\n```",
        site.port
    );
    assert_eq!(site.fetch("/docs/a.html").await.unwrap(), expected);
}

#[tokio::test]
async fn text_that_is_not_html_is_left_as_it_is() {
    assert_eq!(
        Site::of("content-type: application/json", "{\"a\": \"<b>\"}")
            .fetch("/")
            .await
            .unwrap(),
        "{\"a\": \"<b>\"}"
    );
}

#[tokio::test]
async fn a_binary_file_is_refused() {
    assert_has!(
        Site::of("content-type: application/pdf", "%PDF")
            .fetch("/")
            .await
            .unwrap_err(),
        "not text",
        "application/pdf"
    );
}

#[tokio::test]
async fn a_declared_charset_is_followed() {
    for (headers, start) in [
        ("content-type: text/html; charset=Shift_JIS", ""),
        ("content-type: text/plain; charset=\"sjis\"", ""),
        (HTML, "<meta charset='shift_jis'>"),
        (
            HTML,
            "<META HTTP-EQUIV=Content-Type CONTENT=\"text/html; charset=Shift_JIS\">",
        ),
    ] {
        let page = [start.as_bytes(), b"\x93\xfa\x96\x7b\x8c\xea"].concat();
        assert_eq!(Site::of(headers, page).fetch("/").await.unwrap(), "日本語");
    }
}

#[tokio::test]
async fn parts_add_up_to_the_page_and_many_readers_share_one_request() {
    let page = "ё line\n".repeat(12_000);
    let site = Site::of("content-type: text/plain", page.clone());
    let mut read = String::new();
    futures_util::future::join_all(
        (0..64).map(async |number| site.fetch(&format!("/#{number}")).await.unwrap()),
    )
    .await;
    while read.len() < page.len() {
        let part = site.fetch_from("127.0.0.1", "/", read.len()).await.unwrap();
        let (text, note) = part.split_once("\n[The page has").unwrap_or((&part, ""));
        read.push_str(text);
        assert!(
            part.len() <= ResultBounds::MAX_BYTES
                && (note.is_empty() || note.contains(&read.len().to_string()))
        );
    }
    assert_eq!(read, page);
    assert_eq!(site.visits.lock().len(), 1);
}

#[tokio::test]
async fn an_endless_body_is_refused() {
    let endless = Site::new(|_, stream| {
        stream.write_all(b"200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&[b'x'; 1 << 16])?;
        }
    });
    assert_has!(
        endless.fetch("/").await.unwrap_err(),
        "larger than the limit of 10 MiB"
    );
}

/// One mebibyte of `x`, compressed.
fn gzipped_mebibyte() -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&[b'x'; 1 << 20]).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn a_compressed_body_is_decompressed() {
    assert_has!(
        Site::of("content-encoding: gzip", gzipped_mebibyte())
            .fetch("/")
            .await
            .unwrap(),
        "xxx"
    );
}

#[tokio::test]
async fn a_body_that_decompresses_past_the_limit_is_refused() {
    assert_has!(
        Site::of("content-encoding: gzip", gzipped_mebibyte().repeat(1000))
            .fetch("/")
            .await
            .unwrap_err(),
        "unpacked, it is larger"
    );
}

#[tokio::test]
async fn a_redirect_loop_is_refused() {
    let looping =
        Site::new(|path, stream| write!(stream, "302 Found\r\nlocation: {path}a\r\n\r\n"));
    assert_has!(
        looping.fetch("/").await.unwrap_err(),
        "redirects more than 10 times"
    );
}

#[tokio::test]
async fn html_that_is_nested_too_deeply_is_refused() {
    for tag in ["<div>", "<b>", "<table><tr><td>"] {
        assert_has!(
            Site::of(HTML, tag.repeat(300_000))
                .fetch("/")
                .await
                .unwrap_err(),
            "nested too deeply"
        );
    }
}

/// A site on which `/to/ORIGIN` redirects to `/inner` on that origin, at the same port.
fn redirecting_site() -> Site {
    Site::new(|path, stream| match path.strip_prefix("/to/") {
        Some(start) => {
            write!(
                stream,
                "302 Found\r\nlocation: {start}:{}/inner\r\n\r\n",
                stream.local_addr()?.port()
            )
        }
        None => write!(stream, "200 OK\r\n\r\ninside"),
    })
}

#[tokio::test]
async fn a_private_address_needs_a_rule_for_its_host() {
    let site = redirecting_site();
    for host in ["localhost", "LOCALHOST", "[::ffff:127.0.0.1]"] {
        assert_has!(
            site.fetch_from(host, "/inner", 0).await.unwrap_err(),
            "private or loopback",
            "--allow"
        );
    }
    assert!(site.visits.lock().is_empty());
}

#[tokio::test]
async fn the_target_of_a_redirect_is_checked_too() {
    let site = redirecting_site();
    assert_has!(
        site.fetch("/to/http://localhost").await.unwrap_err(),
        "redirects to http://localhost",
        "private or loopback"
    );
    assert_has!(
        site.fetch("/to/ftp://127.0.0.1").await.unwrap_err(),
        "must start with http"
    );
    assert!(site.visits.lock().iter().all(|path| path != "/inner"));
}

#[tokio::test]
async fn a_page_says_where_a_redirect_led() {
    let site = redirecting_site();
    assert_has!(
        site.fetch("/to/http://127.0.0.1").await.unwrap(),
        "[From http://127.0.0.1",
        "inside"
    );
}

#[tokio::test]
async fn html_is_converted_to_the_shapes_that_markdown_has() {
    for (page, expected) in [
        (
            "<table><tr><th>A<th>B<tr><th>a<td>1</table>",
            "| A | B |\n| - | - |\n| a | 1 |",
        ),
        (
            "<table><tr><th>a<td>1<tr><th>b<td>2</table>",
            "|   |   |\n| - | - |\n| a | 1 |\n| b | 2 |",
        ),
        (
            "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>a<td>1<td>2<tr><td>3<td>4</table>",
            "| A |   | B |\n| - | - | - |\n| a | 1 | 2 |\n|   | 3 | 4 |",
        ),
        (
            "<table><tfoot><tr><td>z<td><pre>9</pre><thead><tr><th rowspan=2>A<th>B<tbody><tr><td>a<td>1</table>",
            "| A | B |\n| - | - |\n| a | 1 |\n| z | ``` 9 ``` |",
        ),
        (
            "<pre><code>a</code><code>b <a href=#4>4</a></code><p>c</p>d</pre>",
            "```\na\nb 4\nc\nd\n```",
        ),
        ("<body role=main>a", "a"),
        (
            "<nav>d</nav><main>a<div role=main>b</div>c</main>",
            "a\n\nb\n\nc\n\nd",
        ),
        (
            "<table><tr><td>a<td><pre># b\nc</pre></table>",
            "a\n\n```\n# b\nc\n```",
        ),
        (
            "<pre><code class=language-rust><a href=#3>3</a>fn <a href=b>a</a>()</code></pre>",
            "```rust\nfn a()\n```",
        ),
        (
            "<nav>Menu</nav><main><h2><button>Why?</button></h2><a href=b></a><button>Copy</button></main>",
            "## Why?\n\nMenu",
        ),
        (
            "<meta http-equiv=Refresh content='0;URL=https://a.example/b'>",
            "This page leads on to `https://a.example/b`",
        ),
    ] {
        assert_eq!(Site::of(HTML, page).fetch("/").await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_small_page_that_would_grow_without_bound_is_refused() {
    let styles = (0..300)
        .map(|number| format!("<b a={number}>"))
        .collect::<String>();
    for page in [
        format!(
            "<table><tr>{}{}",
            "<th>a".repeat(5000),
            "<tr><td>b".repeat(5000)
        ),
        format!("<p>{styles}{}", "<p>x".repeat(100_000)),
    ] {
        assert_has!(
            Site::of(HTML, page).fetch("/").await.unwrap_err(),
            "too many parts"
        );
    }
}

#[tokio::test]
async fn deep_quotations_are_flattened() {
    assert_eq!(
        Site::of(HTML, "<blockquote>".repeat(300) + "a")
            .fetch("/")
            .await
            .unwrap(),
        "> ".repeat(16) + "a"
    );
}

#[tokio::test]
async fn powers_indices_and_struck_out_text_stay_apart() {
    let page = "<p>2<sup>31</sup>-1 in H<sub>2</sub>O for <del>$20</del> $10";
    let text = Site::of(HTML, page).fetch("/").await.unwrap();
    assert_eq!(
        text.replace('\\', ""),
        "2^(31)-1 in H_(2)O for (struck out: $20) $10"
    );
}
