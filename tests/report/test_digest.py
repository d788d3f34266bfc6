import re
from dataclasses import replace
from email.message import EmailMessage
from email.policy import SMTP
from io import BytesIO

import pytest
from pypdf import PdfReader

from nightlift.domain.report_input import Headline, JudgedOn
from nightlift.errors import ReportError
from nightlift.report.overview.attachment import attachment
from nightlift.report.overview.digest import digest
from tests.report.readers import Page, pdf_pages
from tests.report.samples import pages_for, portfolio, sample
from tests.synthetic import day

WEEK = day(30)
ROOM = 10_000_000


def size_as_sent(mail):
    message = EmailMessage(SMTP)
    message.set_content(mail.text, cte="base64")
    message.add_alternative(mail.html, subtype="html", cte="base64")
    return len(message.as_bytes())


def test_the_subject_says_what_needs_doing():
    subject = digest(pages_for(), portfolio(), WEEK).subject
    assert subject == "3 to decide, 1 data problem, 2 running (Experiments, week of Mar 30)"
    assert digest(pages_for(), [], WEEK).subject.startswith("No experiments")


def test_failed_runs_and_stale_data_come_first():
    briefings = portfolio()
    briefings[2] = replace(briefings[2], stale=True)
    briefings[4] = replace(briefings[4], error="connection refused\nby the warehouse")
    mail = digest(pages_for(), briefings, WEEK)
    for text in (mail.text, Page(mail.html).text):
        assert re.findall(r"Experiment (\d)", text) == list("425013")
        assert "connection refused by the warehouse" in text and "Stale data" in text


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (None, "New"),
        (Headline(day(14), "keep_running", "One-tap", 0.9), "Was: Keep running (Mar 14)"),
        (Headline(day(14), "ship", "One-tap", 0.995), "Chance was 99.5% on Mar 14"),
        (Headline(day(14), "ship", "other", 0.995), "other led on Mar 14"),
        (
            Headline(day(14), "ship", "One-tap", 0.9, judged_on=JudgedOn("clicks", None)),
            "Judged on another metric or margin on Mar 14",
        ),
    ],
)
def test_change_since_last_week(before, change):
    assert (
        f"Data through Mar 21 · {change}\n"
        in digest(pages_for(), [replace(portfolio(1)[0], last_week=before)], WEEK).text
    )


def test_the_html_has_nothing_that_mail_clients_drop():
    page = Page(digest(pages_for(), portfolio(), WEEK).html)
    assert not {"svg", "style", "link", "img", "script"} & set(page.tags)
    assert page.values("class") == []


@pytest.mark.parametrize(
    ("locale", "currency", "name"),
    [("en", "USD", "One-tap checkout on mobile #{}."), ("ko", "KRW", "모바일 결제 화면 간편 결제 버튼 #{}.")],
)
def test_two_hundred_experiments_are_all_listed_within_100_kb(locale, currency, name):
    briefings = portfolio(200, name)
    mail = digest(pages_for(locale, currency), briefings, WEEK)
    assert size_as_sent(mail) < 100_000
    for text in (mail.text, Page(mail.html).text):
        assert all(briefing.name in text for briefing in briefings)
        assert text.count("One-tap") >= 101  # at least as many keep their figures as there are to decide


def test_two_thousand_say_how_many_more_there_are():
    mail = digest(pages_for(), portfolio(2000), WEEK)
    assert size_as_sent(mail) < 100_000
    for text in (mail.text, Page(mail.html).text):
        more = int(re.search(r"([\d,]+) more experiments", text)[1].replace(",", ""))
        assert len(re.findall(r"Experiment \d", text)) + more == 2000


def test_the_attachment_is_the_overview_then_each_report_with_bookmarks():
    briefings = [*portfolio(3)[::-1], replace(portfolio(4)[3], result=None)]

    def merged():
        return attachment(pages_for(), briefings, WEEK, lambda briefing: reports[briefing.experiment], ROOM).pdf

    reports = {f"e{n}": pages_for().report_pdf(replace(sample("do_not_trust"), name=f"Report {n}")) for n in range(3)}
    pdf = merged()
    reader, pages = PdfReader(BytesIO(pdf)), pdf_pages(pdf)
    titles = ["Overview", "Experiment 0 – Ship", "Experiment 1 – Keep control", "Experiment 2 – Keep running"]
    assert [mark.title for mark in reader.outline] == titles
    starts = [pages[reader.get_destination_page_number(mark)] for mark in reader.outline]
    assert all(
        name in page for name, page in zip(["Experiment 3", "Report 0", "Report 1", "Report 2"], starts, strict=True)
    )
    assert merged() == pdf
    links = [link.get_object() for link in reader.pages[0].annotations]
    targets = [pages[reader.get_page_number(link["/Dest"][0].get_object())] for link in links]
    assert [re.search(r"Report \d", page)[0] for page in targets] == ["Report 0", "Report 1", "Report 2"]


def test_a_large_attachment_leaves_out_the_least_urgent_and_says_so():
    small = pages_for().report_pdf(sample("do_not_trust"))
    heavy = small.replace(b"startxref", b"%" + b"x" * 2_500_000 + b"\nstartxref")
    asked = []
    pdf = attachment(
        pages_for(), portfolio(), WEEK, lambda briefing: asked.append(briefing.experiment) or heavy, ROOM
    ).pdf
    assert asked == ["e5", "e0", "e1"]
    assert "the 3 least urgent reports are left out" in pdf_pages(pdf)[0]


def test_the_attachment_never_exceeds_its_budget():
    report = pages_for().report_pdf(sample("do_not_trust"))
    for budget in (400_000, 200_000, 60_000):
        attached = attachment(pages_for(), portfolio(12), WEEK, lambda _: report, budget)
        assert len(attached.pdf) <= budget
        assert len(PdfReader(BytesIO(attached.pdf)).outline) - 1 + attached.left_out == 12
    with pytest.raises(ReportError, match="overview alone"):
        attachment(pages_for(), portfolio(1), WEEK, lambda _: report, 1000)


def test_a_report_without_a_font_is_named_and_the_others_are_attached():
    good, bad = sample("do_not_trust"), replace(sample("do_not_trust"), experiment="bad", name="Odd \U0010fffd")
    attached = attachment(pages_for(), [bad, good], WEEK, pages_for().report_pdf, ROOM)
    assert list(attached.failed) == ["bad"] and "No installed font" in attached.failed["bad"]
    assert [mark.title for mark in PdfReader(BytesIO(attached.pdf)).outline][1:] == ["One-tap checkout – Do not trust"]
    for text in (pdf_pages(attached.pdf)[0], digest(pages_for(), [bad, good], WEEK, attached).text):
        assert "could not be made: Odd" in text


def test_a_body_without_attachment_promises_none():
    text = digest(pages_for(), portfolio(2000), WEEK, None).text
    assert "No PDF is attached" in text and "attached PDF" not in text


def test_a_first_email_calls_nothing_new():
    briefings = [replace(briefing, last_week=None) for briefing in portfolio()]
    assert not re.search("New|last week|earlier", digest(pages_for(), briefings, WEEK, is_first=True).text)


def test_the_email_counts_what_the_index_counts_without_repeating_it():
    briefings = portfolio()
    mail = digest(pages_for(), briefings[1:], WEEK, earlier=briefings[:1])
    assert mail.subject.partition(" (")[0] in pages_for().index(briefings, {})
    assert "Experiment 0" not in mail.text and "includes 1 finished experiment" in mail.text
