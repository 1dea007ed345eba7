"""The forms of mail here are model-written. In each, `{new}` is what the sender wants and `{old}` is a quote."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmodels.text import mail
from tfmodels.text.tokenizer import Tokenizer, to_strings

DESK, ANN = "Help Desk <help@bank.example>", "Ann Lee <ann@example.org>"

ATTRIBUTIONS = [
    f"On Tue, 4 Mar 2025 at 09:12, {DESK} wrote:",
    f"On Tue, Mar 4, 2025 at 9:12\u202fAM {DESK}\nwrote:",
    "On Tue, 4 Mar 2025 at 09:12, The Example Bank Help Desk <\nhelp@bank.example> wrote:",
    "On 3/4/25 9:12 AM, Help Desk wrote:",
    "On 2025-03-04 09:12, help@bank.example wrote:",
    "On Monday, Support wrote:",
    f"Am 04.03.25 um 09:12 schrieb {DESK}:",
    "Am 04.03.2025 um 09:12 schrieb Kundendienst:",
    "Am Di., 4. März 2025 um 09:12 Uhr schrieb Kundendienst <\nhelp@bank.example>:",
    f"{DESK} hat am 04.03.2025 09:12 CET geschrieben:",
    f"Le mar. 4 mars 2025 à 09:12, {DESK} a\nécrit\u00a0:",
    "Le 04/03/2025 à 09:12, Assistance a écrit :",
    "El mar, 4 mar 2025 a las 9:12, Soporte (<help@bank.example>) escribió:",
    "Il giorno 4 mar 2025, alle ore 09:12, Assistenza ha scritto:",
    f"Op di 4 mrt 2025 om 09:12 schreef {DESK}:",
    "Em ter., 4 de mar. de 2025 às 09:12, Suporte escreveu:",
    f"ti 4.3.2025 klo 9.12 {DESK} kirjoitti:",
    "W dniu 4.03.2025 o 09:12, Pomoc pisze:",
    f"{DESK} ezt írta (időpont: 2025. márc. 4., K, 9:12):",
    f"{DESK}, 4 Mar 2025 Sal, 09:12 tarihinde şunu yazdı:",
    f"вт, 4 мар. 2025 г. в 09:12, {DESK}:",
    f"Στις Τρί 4 Μαρ 2025 στις 9:12 π.μ., ο/η {DESK} έγραψε:",
    f"\u202bفي الثلاثاء، 4 مارس 2025 في 9:12 ص تمت كتابة ما يلي بواسطة \u202a{DESK}\u202c:\u202c",
    f"{DESK} 于2025年3月4日周二 09:12写道：",
    f"2025年3月4日(火) 9:12 {DESK}:",
    f"2025년 3월 4일 (화) 오전 9:12, {DESK}님이 작성:",
    f"Vào Th 3, 4 thg 3, 2025 lúc 09:12 {DESK} đã viết:",
    f"---- On Tue, 04 Mar 2025 09:12:00 +0000 {DESK} wrote ----",
]
HEADERS = [
    f"From: {DESK}\nSent: Tuesday, March 4, 2025 9:12 AM\nTo: {ANN}\nSubject: Your case",
    "From: Help Desk\nSent: 04 March 2025 09:12\nTo: Ann Lee\nSubject: Your case",
    "From: Help Desk\n[mailto:help@bank.example]\nSent: 04 March 2025 09:12\nTo: Ann Lee\nSubject: Your case",
    f"*From:* {DESK}\n*Sent:* 04 March 2025 09:12\n*To:* Ann Lee\n*Subject:* RE: case",
    f"From: {DESK}\n\nDate: Tuesday, 4 March 2025 at 09:12\n\nTo: {ANN}\n\nCc: Bob\n\nSubject: Re: case",
    "From: Help Desk\nDate: Monday\nTo: me\nSubject: Re: case",
    "________________________________\nFrom: help@bank.example\nSent: Tuesday, March 4, 2025 9:12:44 AM\nTo: Ann",
    "-----Original Message-----\nFrom: Help Desk\nSent: Monday",
    "-----Ursprüngliche Nachricht-----\nVon: Kundendienst\nGesendet: Montag",
    f"-------- Original message --------\nSubject: Case\nDate: 04/03/2025 09:12 (GMT+00:00)\nFrom: {DESK}\nTo: Ann",
    '----- Original Message -----\nFrom: "Help" <help@bank.example>\nTo: Ann\nSent: 4 March 2025 9:12\nSubject: Case',
    f"De\u00a0: {DESK}\nEnvoyé\u00a0: mardi 4 mars 2025 09:12\nÀ\u00a0: Ann Lee\nObjet\u00a0: Dossier",
    "De: Soporte\nEnviado el: martes, 4 de marzo de 2025 9:12\nPara: Ann Lee\nAsunto: Caso",
    f"Lähettäjä: {DESK}\nLähetetty: tiistai 4. maaliskuuta 2025 9.12\nVastaanottaja: Ann Lee\nAihe: Asia",
    f"Kimden: {DESK}\nGönderildi: 4 Mart 2025 Salı 09:12\nKime: Ann Lee\nKonu: Talep",
    "От: Поддержка\nОтправлено: 4 марта 2025 г. 9:12\nКому: Анна\nТема: Заявка",
    f"差出人: {DESK}\n送信日時: 2025年3月4日 9:12\n宛先: Ann Lee\n件名: 件",
    "发件人：客服\n发送时间：2025-03-04 09:12\n收件人：Ann\n主题：回复：问题",
    f"보낸 사람: {DESK}\n보낸 날짜: 2025년 3월 4일 화요일 오전 9:12\n받는 사람: Ann\n제목: 문의",
    f"מאת: {DESK}\nנשלח: יום שלישי 04 מרץ 2025 09:12\nאל: Ann\nנושא: פנייה",
]
MARKERS = [
    "##- Please type your reply above this line -##",
    "##- Bitte geben Sie Ihre Antwort über dieser Zeile ein -##",
    "-----Original Message-----",
    "—-—-—-—\nReply above this line.",
    "=== Write ABOVE THIS LINE to post a reply ===",
    "--- Merci de répondre au-dessus de cette ligne ---",
    "---- 请在此行上方输入您的回复 ----",
]
GMAIL = (
    '<div class="gmail_quote"><div dir="ltr" class="gmail_attr">On Tue, 4 Mar 2025 at 09:12, Help &lt;<a href="mailto:'
    'help@bank.example">help@bank.example</a>&gt; wrote:<br></div><blockquote class="gmail_quote" style="margin:0">'
)
BANNERS = [
    "CAUTION: This email originated from outside of the organization. Do not click links or open attachments unless "
    "you\nrecognize the sender and know the content is safe.",
    "[EXTERNAL EMAIL] DO NOT CLICK links or attachments unless you recognize the sender and know the content is safe.",
    "WARNING: The sender of this message is external to Example Bank. Take care before you open a link or an "
    "attachment, and check the sender's address.",
    "This Message Is From an External Sender\nThis message came from outside your organization.",
    "ACHTUNG: Diese E-Mail stammt von außerhalb der Organisation. Klicken Sie nicht auf Links, wenn Sie den Absender "
    "nicht kennen.",
    "ATTENTION : ce message provient de l'extérieur. Ne cliquez sur aucun lien si vous ne connaissez pas l'expéditeur.",
    "[You don't often get email from ann@example.org. Learn why this is important at https://mail.example/Senders ]",
    "Sie erhalten nicht oft eine E-Mail von ann@example.org. Mehr dazu<https://mail.example/SenderIdentification>",
]

TEXT_REPLIES = [
    *(f"{{new}}\n\n{line}\n\n> {{old}}\n>\n> > {{old}}" for line in ATTRIBUTIONS),
    *(f"{{new}}\n\n{line}\n\n{{old}}" for line in (*ATTRIBUTIONS[:12], *HEADERS, *MARKERS)),
    *(f"{line}\n> {{old}}\n\n{{new}}" for line in ATTRIBUTIONS[:9:3]),
    *(f"{banner}\n\n{{new}}" for banner in BANNERS),
    f"{BANNERS[-2]}\n\n{BANNERS[0]}\n\n{{new}}",
    "{new}\n\nHelp Desk wrote:\n> {old}",
    f"{{new}}\n\nSent from my iPhone\n\n> {ATTRIBUTIONS[0]}\n> \n> {{old}}",
    f"Hi,\n{ATTRIBUTIONS[0]}\n> Is that all?\n{{new}}\n> {{old}}\nThanks",
    f"{ATTRIBUTIONS[0]}\n> {{old}}\n> {HEADERS[0]}\n> {{old}}\n\n{{new}}".replace("\nSent", "\n> Sent")
    .replace("\nTo", "\n> To")
    .replace("\nSubject", "\n> Subject"),
]
REPLIES = [
    *TEXT_REPLIES,
    f"{{new}} {ATTRIBUTIONS[0]} > {{old}}",
    f"{{new}} {ATTRIBUTIONS[6]} {{old}}",
    "{new} On Monday, Support wrote: > {old}",
    *(f"{{new}} {lines} {{old}}".replace("\n", " ") for lines in (HEADERS[0], HEADERS[2], MARKERS[0])),
    f"<div>{{new}}</div>{GMAIL}{{old}}<blockquote>{{old}}</blockquote>{{old}}</blockquote></div>",
    f"{GMAIL}{{old}}</blockquote><div>{{new}}</div><blockquote>{{old}}</blockquote></div>",
    '{new}<br><BLOCKQUOTE type="cite"><blockquote>{old}</blockquote><p>{old}</p></BLOCKQUOTE>Ann',
    "{new}\n\n<blockquote>{old}",
    '{new}<div class="yahoo_quoted">{old}</div>',
    '<p>{new}</p><hr style="width:98%"><div id="divRplyFwdMsg"><font face="Calibri"><b>From:</b>\nHelp Desk<br>\n<b>'
    "Sent:</b> 04\nMarch 2025 09:12<br><b>To:</b> Ann<br><b>Subject:</b> Case</font></div><div>{old}</div>",
    f'<style>{"p {{margin: 0}} " * 4000}</style><img src="data:image/png;base64,{"iVBORw0K" * 9000}"><p>{{new}}</p>',
]
"""Only `{new}` is to be read."""

_SENT = f"From: {ANN}\nDate: Tue, 4 Mar 2025 at 09:12\nSubject: Help\nTo: {DESK}"
NOTE = "One of our customers sent this to the branch"
TEXT_FORWARDS = [
    *(
        f"{note}\n\n{lines}\n\n{{new}}"
        for note, lines in [
            (NOTE, f"---------- Forwarded message ---------\n{_SENT}"),
            (NOTE, f"---------- Vidarebefordrat brev ---------\n{_SENT}"),
            (NOTE, f"-------- Weitergeleitete Nachricht --------\nBetreff: Hilfe\nDatum: 4.3.2025 09:12\nVon: {ANN}"),
            (NOTE, f"Début du message réexpédié :\n\nDe: {ANN}\nObjet: Aide\nDate: 4 mars 2025 à 09:12:00 UTC+1"),
            (f"FW: Help {NOTE}", HEADERS[0]),
            (f"WG: Hilfe\n{NOTE}", HEADERS[1]),
            *(("FYI, see below.\nBob Smith\nBranch manager", header) for header in HEADERS[:4]),
            *(("", lines) for lines in (*HEADERS[:3], HEADERS[7], MARKERS[0], ATTRIBUTIONS[0])),
            ("Hi,", f"{ATTRIBUTIONS[0]}\nHow can we help?"),
            ("FYI", f"{HEADERS[0].replace('Your', 'FW: Your')}\n\n{NOTE}\n\n{HEADERS[1]}"),
        ]
    ),
    f"{NOTE}\n\nBegin forwarded message:\n\n> From: Ann\n> Date: 3 March 2025\n>\n> {{new}}",
    f"FYI\n\n---------- Forwarded message ---------\n{_SENT}\n\n{{new}}\n\n{ATTRIBUTIONS[0]}\n> {{old}}",
    f"FYI\n\n{HEADERS[0]}\n\n{{new}}\n\n{HEADERS[1]}\n\n{{old}}",
]
FORWARDS = [
    *TEXT_FORWARDS,
    '<div>Hello,</div><div class="gmail_quote"><div>{new}</div></div>',
    f'<div>{NOTE}</div><blockquote style="margin:0 0 0 40px;border:none"><div>{{new}}</div></blockquote>',
    f"{NOTE}\n{_SENT}\nMessage: {{new}}",
    f"<p>{NOTE}:</p><blockquote>{{new}}</blockquote>",
]
"""`{new}` is to be read, with any note above it, and `{old}` is not."""

_LEAD = "I have written about this before now"
PROSE = [
    "{new}",
    f"{_LEAD}\nFrom: my savings account\nSent: 3 March 2025 09:12\nTo: my sister\nAmount: 200\n{{new}}",
    f"{_LEAD}\nName: Ann Lee\nEmail: ann@example.org\nSubmitted: 3 March 2025 09:12\nMessage: {{new}}",
    f"{_LEAD}\n\n--- Order details ---\nItem: card\nDate: 2025-03-04 09:12\nPrice: 5\nPaid: yes\n\n{{new}}",
    f"{_LEAD}\n--- Transfer ---\nFrom: Savings\nSent: 3 March\n-----Stack trace-----\n{{new}}",
    f"{_LEAD}\nFrom: Paris\nTo: Rome\n{{new}}",
    f"{_LEAD}.\nOn 3 March 2025 your agent wrote:\nthat all was fine. {{new}}",
    f"{_LEAD}.\nOn 3/3/2025 at 10:42 I got this error:\n> {{new}}",
    f"{_LEAD}.\nOn 3/3/2025 at 10:42, Amazon charged me:\n{{new}}",
    f"{_LEAD}.\n2025-03-04 09:12:44 ERROR Worker:\n{{new}}",
    f"{_LEAD}\n--- here is what I tried ---\n{_LEAD}\n=== and this is what happened ===\n{{new}}",
    f"{_LEAD}.\nOn 3 March 2025 I sent <help@bank.example> the following:\n{{new}}",
    f"{_LEAD}.\nI wrote to help@bank.example on 3 March 2025 and said this:\n{{new}}",
    f"{_LEAD}. On 3/1/2022 the bank wrote: no refund. {{new}}",
    f"{_LEAD}\n\n> {{new}}\n\nbut\n>>> close()\nfails",
    f"{_LEAD}\n-----\n{{new}}\n=== Logs ===\n10:02:11 INFO worker@host wrote 3 files:\na.txt",
    f"{_LEAD}\n```\nFrom: {ANN}\nDate: 4 Mar 2025 09:12\nSubject: Re: patch\n<div>x</div>\n```\n{{new}} with `<br>`",
    f"{_LEAD}. The <blockquote> element and the <table> are wrong. Add a <script> tag, then <!-- and {{new}}",
    f"{_LEAD}\nFrom: Savings\nSent: 3 March 2025 09:12\nTo: Ann Lee\nAmount: 200\n{{new}}",
    f"{_LEAD}\nThe error at 2025-03-04 09:12 was Timeout exceeded:\n{{new}}",
    "EXTERNAL MONITOR: no picture\n{new}",
    "This email came from outside the company. {new}",
    "URGENT: external emails are not arriving.\n\n{new}",
    "WARNING: links and attachments from outside senders do not open.\n{new}",
    "This email came from outside and looks like a scam, so can you check it.\n{new}",
    "if a < b and c > d, or a<b and c>d, or i<p && q>0, then {new}",
    "List<String> and Map<Label, Table> in <stdio.h>, from <ann@example.com> <3 {new}",
    "int *p = &total; q = &sum; AT&T; R&D {new}",
]
"""Every word is the sender's own."""


def _paragraphs(text):
    return "".join(
        f"<p class=MsoNormal>{html.escape(line) or '&nbsp;'}<o:p></o:p></p>\r\n" for line in text.split("\n")
    )


ENCODINGS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "subject": lambda text: f"Question {text.strip()}" if not text.startswith(("FW", "WG")) else text,
    "breaks": lambda text: f"<div>{html.escape(text)}</div>".replace("\n", "<br>"),
    "paragraphs": _paragraphs,
    "numeric": lambda text: _paragraphs(text).encode("ascii", "xmlcharrefreplace").decode(),
    "escaped": lambda text: html.escape(_paragraphs(text)),
}
"""The ways in which a mail of plain text can reach a file."""

NEW, OLD = "please update my surname on the card", "We have reset your password today."
TOKENIZER = Tokenizer(1024, clean_mail=True)


def words(text):
    return re.findall(r"\w+", text)


def cleaned(forms, encoding="plain"):
    """Returns each form with what is read of it."""
    texts = [ENCODINGS[encoding](form.format(new=NEW, old=OLD)) for form in forms]
    return zip(forms, TOKENIZER.clean(texts), strict=True)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_of_a_reply_only_its_own_words_are_read(encoding):
    for form, read in cleaned(REPLIES if encoding in ("plain", "crlf", "subject") else TEXT_REPLIES, encoding):
        if encoding == "subject":
            assert (read.startswith("Question"), NEW in read, OLD in read) == (True, True, False), form
        else:
            assert [word for word in words(read) if word not in ("Hi", "Thanks", "Ann")] == words(NEW), form


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_forward_is_read_with_its_note_and_without_its_own_trail(encoding):
    for form, read in cleaned(FORWARDS if encoding == "plain" else TEXT_FORWARDS, encoding):
        assert (NEW in read, OLD in read, NOTE in read) == (True, False, NOTE in form), form


@pytest.mark.parametrize("encoding", ["plain", "crlf"])
def test_prose_that_looks_like_mail_keeps_every_word(encoding):
    for form, read in cleaned(PROSE, encoding):
        assert words(read) == words(form.format(new=NEW)), form


_WORDS = st.sampled_from(words("I my card From Sent On wrote Subject reply line above 2025 March für Карта 我的卡 br"))
_WORDS |= st.text("abcdeé", min_size=1, max_size=8)
_LINES = st.builds(
    lambda some, end: " ".join(some) + end, st.lists(_WORDS, min_size=1, max_size=9), st.sampled_from(["", *".,?!:"])
)
_WRAPPINGS = st.tuples(st.sampled_from([*TEXT_REPLIES, *TEXT_FORWARDS]), st.sampled_from(list(ENCODINGS)))
_WRAPPINGS |= st.tuples(st.sampled_from([*REPLIES[:-1], *FORWARDS, *PROSE]), st.just("plain"))


@settings(max_examples=30)
@given(st.lists(st.tuples(st.lists(_LINES, min_size=1, max_size=3).map("\n".join), _WRAPPINGS), min_size=8, max_size=8))
def test_a_message_keeps_its_words_in_any_form_and_in_any_batch(cases):
    texts = [ENCODINGS[encoding](form.format(new=message, old=OLD)) for message, (form, encoding) in cases]
    together = TOKENIZER.clean(texts)
    for (message, _), text, read in zip(cases, texts, together, strict=True):
        remaining = iter(words(read))
        assert all(word in remaining for word in words(message)), text
    assert TOKENIZER.clean(texts[:1]) + TOKENIZER.clean(texts[:0:-1])[::-1] == together


@pytest.mark.parametrize(
    ("own", "frame", "quote_is_read"),
    [
        ("Hello,\nThanks, Ann Lee", f"{ATTRIBUTIONS[0]}\n>", True),
        ("VPN is down", f"{ATTRIBUTIONS[0]}\n>", False),
        ("我的卡丢了请帮我", f"{ATTRIBUTIONS[0]}\n>", False),
        ("Please see below", f"{_SENT}\n", True),
        ("RE: VPN is down", f"{_SENT}\n", False),
        ("VPN is down", f"{HEADERS[0]}\n", False),
        ("The projector upstairs flickers again", f"{_SENT}\n", False),
    ],
)
def test_the_quote_is_read_when_little_else_is_said(own, frame, quote_is_read):
    (read,) = TOKENIZER.clean([f"{own}\n\n{frame} {OLD}"])
    assert read.startswith(own)
    assert (OLD in read) == quote_is_read


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<!DOCTYPE html><html xmlns:o="urn:x"><head><title>Mail</title><style>p {color: red}</style></head>\n'
            "<body><!-- a > b --><p class=MsoNormal>my<br/>card<o:p></o:p></p><script>if (a<b) go()</script></body>",
            "my card",
        ),
        ('<TABLE><TR><TD nowrap>my</TD><td title="a > b">card</td></TR></TABLE>', "my card"),
        ("<STYLE type='text/css'>\np {}\n</STYLE>de<b>clined</b><img\nsrc=x.png alt=''>again", "declined again"),
        ("I&nbsp;can&#39;t, won&rsquo;t &amp; don&amp;#x27;t or&#146;", "I can't, won’t & don't or’"),
        ("a&lt;b &quot;caf&eacute;&quot;&#8212;re&shy;fund &ccaron;&alpha;", 'a<b "café"—refund čα'),
        ("f&#252;r &#1071; &#x6211;&#X1F4B3; &#9999999; &#0;x", "für Я 我💳 \ufffd \ufffdx"),
        ("&#60;p&#62;my&amp;nbsp;card&#60;/p&#62;", "my card"),
        ("<p>I typed &lt;b&gt; and &lt;/b&gt;</p>", "I typed <b> and </b>"),
        (f"see [cid:image001.png@01D] this\n{('QUJD' * 19 + chr(10)) * 3}QQ==\nplease", "see this please"),
    ],
)
def test_html_leaves_what_a_reader_would_see(html, expected):
    assert TOKENIZER.clean([html])[0].split() == expected.split()


def test_markup_and_trails_do_not_count_towards_the_limit():
    image = f'<img src="data:image/png;base64,{"A" * 2 * mail.MARKUP_BYTES}">'
    trail = f"a b c\n{ATTRIBUTIONS[0]}\n" + f"> {OLD}\n" * 100
    texts = [f"{image}a b c", trail, "<p>a b c d</p>", f"a b c{'<br>' * (mail.MARKUP_BYTES // 4 - 2)}   d"]
    tokens, truncated = Tokenizer(3, clean_mail=True).split(to_strings(texts))
    assert tokens.to_list() == [[b"a", b"b", b"c"]] * 4
    assert truncated.numpy().tolist() == [False, False, True, True]


@given(
    st.lists(st.lists(st.binary(max_size=3) | st.sampled_from([b"<p>", b"&#", b";", b"\n>"])).map(b"".join), min_size=1)
)
def test_any_bytes_can_be_read(texts):
    assert TOKENIZER.split(texts)[0].nrows() == len(texts)


def test_mail_is_cleaned_only_when_asked():
    text = REPLIES[0].format(new=f"<p>{NEW}</p>", old=OLD)
    assert Tokenizer(1024).clean([text]) == [text]
