"""The leaderboard's page, in a real browser."""

import shlex
from pathlib import Path

import pytest

from support.browser import evaluate, in_a_browser, opened, run_script
from support.records import variant, write_records

pytestmark = in_a_browser
ODD = "<script>document.title='x'</script> $\\bad{$ & _é"
HELPERS = """
    const set = (id, value) => {
        control(id).value = value;
        control(id).dispatchEvent(new Event("input", {bubbles: true}));
    };
    const drawn = async (figure) => {
        figure.scrollIntoView();
        await until(() => !figure.wanted);
        const view = await figure.view;
        await until(() => view.has_finished());
        return view;
    };
    const deep = (node) => [node, ...[...(node.shadowRoot?.children ?? []), ...node.children].flatMap(deep)];
"""


def test_the_leaderboard_sorts_by_column_and_plots_the_trade_offs(record, cli):
    entries = [("b", 0.9, 100), (ODD, 0.5, 20), ("c", 0.7, 3), ("d", 0.6, None)]
    contents = [
        variant(record, accuracy=a, **{"strategy.name": name, "cost.stored_samples": n}) for name, a, n in entries
    ]
    cli("leaderboard --format html --output board.html", write_records(Path("runs"), contents))
    script = """
        const names = () => all("tbody tr").map((row) => row.cells[1].textContent);
        const sort = (title) => (all("th button").find((one) => one.textContent == title).click(), names());
        const titles = all("figcaption").map((one) => one.textContent);
        return [names(), sort("stored"), sort("stored"), sort("strategy"), titles];
    """
    assert evaluate("board.html", script) == [
        ["b", "c", "d", ODD],
        ["c", ODD, "b", "d"],
        ["b", ODD, "c", "d"],
        [ODD, "b", "c", "d"],
        [
            f"Accuracy {rest}"
            for rest in (
                "along the stream",
                "on the first experience",
                "against FLOPs",
                "against memory",
                "against time",
            )
        ],
    ]


def test_the_leaderboard_filters_switches_and_explains_twenty_methods(record, cli):
    contents = []
    for i in range(20):
        changes = {"strategy.name": f"m{i:02}", "strategy.privileges": ["past_data"] * (i == 7)}
        changes |= {"metrics.balanced_accuracy": None if i == 0 else i / 100, **({"open_set": {}} if i == 19 else {})}
        contents.append(variant(record, accuracy=0.9 - i / 50, **changes))
    cli("leaderboard --output board.html --figure stream", write_records(Path("runs"), contents))
    script = """
        const rows = () => all("tbody tr").filter((row) => row.offsetHeight);
        const names = () => rows().map((row) => row.cells[1].textContent.slice(0, 3));
        const set = (id, value) => {
            const control = document.getElementById(id);
            control.value = value;
            control.dispatchEvent(new Event("input", {bubbles: true}));
            return names();
        };
        const column = (key) => document.querySelector(`th[data-key=${key}]`);
        const cells = (key) => rows().map((row) => row.cells[column(key).cellIndex].textContent);
        const found = {ranked: names(), hidden: column("balanced_accuracy").hidden};
        found.named = set("method", "M01, m12"), set("method", "");
        found.privileged = set("privilege", "past_data");
        found.plain = set("privilege", "").length, set("privilege", "*");
        found.balanced = set("metric", "balanced_accuracy"), found.shown = !column("balanced_accuracy").hidden;
        set("metric", "final_accuracy"), set("scorer", "entropy");
        found.entropy = [cells("auroc")[0], cells("auroc")[19], cells("scorer")[0], names()[7]];
        const frame = document.querySelector(".scroll"), name = rows()[0].cells[1];
        frame.scrollLeft = 9999;
        const left = (element) => element.getBoundingClientRect().left;
        found.sticky = frame.scrollLeft > 0 && left(name) >= left(frame) - 1;
        name.querySelector("button").click();
        found.command = document.querySelector(":popover-open pre").textContent.slice(0, 27);
        found.contents = all("nav a").map((link) => Boolean(document.querySelector(link.getAttribute("href"))));
        return found;
    """
    found, names = evaluate("board.html", script, 1000), [f"m{i:02}" for i in range(20)]
    assert found == {
        "ranked": [*names[:7], *names[8:], "m07"],
        "hidden": True,
        "named": ["m01", "m12"],
        "privileged": ["m07"],
        "plain": 19,
        "balanced": names[::-1],
        "shown": True,
        "entropy": [f"{record.open_set['entropy'].auroc:.3f}", "-", "entropy", "m07"],
        "sticky": True,
        "command": "cl-bench run --strategy m00",
        "contents": [True, True],
    }


def test_the_charts_follow_the_filter_and_the_metric_and_name_the_line_under_the_pointer(record, cli):
    entries = {"kept": (0.9, 0.05), "dropped": (0.7, 0.1), ODD: (0.3, 0.2)}
    contents = [variant(record, accuracy=a, drop=drop, **{"strategy.name": n}) for n, (a, drop) in entries.items()]
    cli("leaderboard --output board.html --figure stream,flops", write_records(Path("runs"), contents))
    script = """
        const [stream, cost] = all("[data-chart]"), found = {};
        const lines = async (figure) => {
            const {name, ys} = (await drawn(figure)).model.renderers[0].data_source.data;
            return [figure.firstChild.textContent, Object.fromEntries(name.map((one, i) => [one, ys[i]]))];
        };
        found.all = await lines(stream);
        const view = await drawn(stream), area = view.canvas_view.events_el;
        const tip = () => deep(document.body).find((one) => one.matches(".bk-tooltip-content"))?.textContent;
        await until(() => {
            const {left, top} = area.getBoundingClientRect(), {x_scale: x, y_scale: y} = view.frame;
            const at = {clientX: left + x.compute(1.5), clientY: top + y.compute(50), isPrimary: true};
            for (const kind of ["pointerover", "pointermove"]) {
                area.dispatchEvent(new PointerEvent(kind, {...at, bubbles: true, view: window}));
            }
            return tip();
        });
        found.tip = tip();
        set("method", "kept"), set("metric", "forgetting");
        found.filtered = [await lines(stream), await lines(cost)];
        set("metric", "auroc"), set("scorer", "entropy");
        found.scored = await lines(stream);
        return found;
    """
    found = evaluate("board.html", HELPERS + script, 1200)
    aurocs = [exam.auroc for exam in record.open_set["entropy"].by_experience]
    assert found == {
        "all": ["Accuracy along the stream", {"kept": [95, 95, 90], "dropped": [80, 80, 70], ODD: [50, 50, 30]}],
        "tip": ODD,
        "filtered": [["Forgetting along the stream", {"kept": [0, 5]}], ["Forgetting against FLOPs", {"kept": [5]}]],
        "scored": ["Far AUROC along the stream", {"kept": pytest.approx(aurocs, abs=1e-4)}],
    }


@pytest.mark.parametrize("width", [375, 1300])
def test_the_page_of_all_references_is_small_and_works_on_a_phone_and_on_a_desk(cli, width):
    assert cli("leaderboard --with-reference --output board.html").code == 0
    assert Path("board.html").stat().st_size < 3_000_000
    script = """
        const box = (element) => element.getBoundingClientRect(), found = {open: control("settings").open};
        await drawn(document.querySelector("[data-chart]"));
        found.fits = document.documentElement.scrollWidth <= innerWidth;
        found.figure = box(document.querySelector("td.best")).right <= innerWidth;
        control("settings").open = true;
        await until(() => parseInt(document.body.style.getPropertyValue("--settings")) > 60);
        all("nav a")[1].click();
        const title = all("h2")[1], {left, top} = box(title);
        found.title = document.elementFromPoint(left + 5, top + 5) === title && title.textContent;
        document.querySelector("td button").click();
        document.querySelector(":popover-open .close").click();
        found.closed = !document.querySelector(":popover-open");
        document.querySelector("td[title]").click();
        found.why = document.querySelector(":popover-open p").textContent.endsWith(".");
        set("state_bytes", 1);
        const sizes = all("tr[id]:not([hidden])").map((row) => DATA.rows[row.id].figures[""].state_bytes[0]);
        found.limited = sizes.length > 0 && Math.max(...sizes).toFixed(DATA.measures.state_bytes.digits) <= 1;
        set("method", "nobody");
        found.nothing = control("nothing").offsetHeight && control("nothing").textContent;
        return found;
    """
    assert evaluate("board.html", HELPERS + script, width) == {
        "open": width > 900,
        **dict.fromkeys(("fits", "figure", "closed", "why", "limited"), True),
        "title": "Six image domains in turn (MSFIRC), on pixels",
        "nothing": 'No row has a name with "nobody" in it and at most 1 MB of state.',
    }


@pytest.mark.slow
@in_a_browser
def test_a_row_says_what_it_is_and_the_users_own_can_be_picked_out(cli):
    assert cli("run --strategy analytic --scenario open-world-digits --set strategy.features=128").code == 0
    cli("leaderboard runs --with-reference --output board.html --figure stream")
    script = """
        const shown = () => all("tr[id]:not([hidden])"), before = shown().length;
        control("mine").click();
        const about = control(`about-${shown()[0].id}`);
        about.showPopover();
        about.querySelector(".copy").click();
        return [before > 5, shown().length, about.querySelector("p").textContent, `${getSelection()}`,
            Object.fromEntries([...about.querySelectorAll("dt")].map((k) => [k.innerText, k.nextSibling.innerText]))];
    """
    several, mine, about, copied, settings = evaluate("board.html", script)
    assert (several, mine, settings["strategy.features"], settings["train.epochs"]) == (True, 1, "128", "20")
    assert cli(*shlex.split(copied)[1:]).code == 0
    assert len(list(Path("runs").rglob("result.json"))) == 1
    assert "It is cl-bench's own method. It has strategy.features=128. About how many" in about


def test_on_a_phone_taps_name_a_mark_open_a_row_and_reach_the_filter_from_the_end_of_the_page(record, cli):
    contents = [variant(record, accuracy=a, **{"strategy.name": n}) for n, a in {"high": 0.9, ODD: 0.3}.items()]
    cli("leaderboard --output board.html --figure stream,flops,memory", write_records(Path("runs"), contents))
    place = """
        const view = await drawn(all("[data-chart]")[0]);
        view.el.scrollIntoView({block: "center"});
        const {left, top} = view.canvas_view.events_el.getBoundingClientRect(), {x_scale: x, y_scale: y} = view.frame;
        return [left + x.compute(3) - 12, top + y.compute(30) - 12];
    """
    with opened("board.html", 375, touch=True) as page:
        page.touchscreen.tap(*run_script(page, HELPERS + place))
        page.locator("output:not(:empty)").wait_for()
        assert page.locator("output").first.text_content() == f"{ODD}: 30.0"
        page.get_by_role("button", name="high").tap()
        assert page.locator(":popover-open h3").text_content() == "high"
        page.locator(":popover-open .close").tap()
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        box = page.locator("#settings summary").bounding_box()
        page.touchscreen.tap(box["x"] + 20, box["y"] + box["height"] / 2)
        page.locator("#method").fill("nobody")
        assert 0 < page.locator("#nothing").bounding_box()["y"] < 700
