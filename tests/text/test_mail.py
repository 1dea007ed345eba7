import re

import pytest

from tfmodels.text.mail import strip_mail
from tfmodels.text.tokenizer import split_words, to_strings

NEW, OLD = "please update my surname", "We have reset your password."
GMAIL = (
    '<div class="gmail_quote"><div dir="ltr" class="gmail_attr">On Mon, 3 Jan 2022 at 10:02, Support &lt;<a '
    'href="mailto:help@example.com">help@example.com</a>&gt; wrote:<br></div><blockquote class="gmail_quote" '
    f'style="margin:0px">{OLD}</blockquote>'
)
TRAILS = [
    f"On Monday, Support wrote:\n> {OLD}",
    f"On Monday, Support wrote:\r\n\r\n> {OLD}\r\n>\r\n>> I cannot log in\r\n",
    f"On Monday, Support wrote:\n{OLD}\n\nRegards",
    f"On Mon, 3 Jan 2022 at 10:02, Customer Support <\nhelp@example.com> wrote:\n\n> {OLD}",
    f"On Mon, 3 Jan 2022 at 10:02, Support <help@example.com>\nwrote:\n{OLD}",
    f"Customer Support wrote:\n> {OLD}",
    f"Am 03.01.2022 um 10:02 schrieb Support <help@example.com>:\n> {OLD}",
    f"Am Mo., 3. Jan. 2022 um 10:02 Uhr schrieb Support <\nhelp@example.com>:\n\n> {OLD}",
    f"Le lun. 3 janv. 2022 à 10:02, Support a écrit\u00a0:\n> {OLD}",
    f"El lunes, Soporte escribió:\n> {OLD}",
    f"Il giorno lun 3 gen 2022 alle ore 10:02 Support ha scritto:\n> {OLD}",
    f"Op ma 3 jan. 2022 om 10:02 schreef Support:\n> {OLD}",
    f"Em seg., 3 de jan. de 2022 às 10:02, Suporte escreveu:\n{OLD}",
    f"пн, 3 янв. 2022 г. в 10:02, Support <help@example.com>:\n> {OLD}",
    f"-----Original Message-----\nFrom: Support\nSubject: Password\n\n{OLD}",
    f"-----Ursprüngliche Nachricht-----\n{OLD}",
    f"________________________________\nFrom: Support\nSent: Monday\nTo: me\n\n{OLD}",
    f"Von: Support\r\nGesendet: Montag\r\n\r\n{OLD}",
    f"From: Support\nDate: Monday\nTo: me\nSubject: Re: password\n\n{OLD}",
    f'<hr><div id="divRplyFwdMsg"><font face="Calibri"><b>From:</b> Support<br>\n<b>Sent:</b> Monday</font></div>{OLD}',
    f"<blockquote>{OLD}</blockquote>",
    f'<BLOCKQUOTE type="cite"><blockquote>I cannot log in</blockquote><p>{OLD}</p></BLOCKQUOTE>',
    f"<blockquote>{OLD}",
    f"<p>On Monday, Support wrote:<br>&gt; {OLD}</p>",
    f'<div class="gmail_quote">{OLD}</div>',
    f"{GMAIL}</div>",
    f"Sent from my iPhone\n\nBegin forwarded message:\n\n> {OLD}",
]


def stripped(text):
    return " ".join(strip_mail(to_strings([text])).numpy()[0].decode().split())


def words(text):
    return " ".join(re.findall(r"\w+", text))


@pytest.mark.parametrize("trail", TRAILS)
def test_a_trail_goes_unless_it_is_all_there_is(trail):
    assert words(stripped(f"{NEW}\n\n{trail}")) == NEW
    assert OLD in stripped(trail)
    assert OLD in stripped(f"<p>&nbsp;</p>\n{trail}")
    assert not re.search("blockquote|gmail|nbsp", stripped(trail), re.IGNORECASE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{NEW} On Monday, Support wrote: > {OLD}", NEW),
        (f"On Monday I moved.\nOn Friday, Support wrote:\n> {OLD}", "On Monday I moved."),
        (f"On 3/1/2022 I moved.\nOn Friday, Support wrote:\n> {OLD}", "On 3/1/2022 I moved."),
        (f"On Monday, Support wrote:\n> {OLD}\n\n{NEW}", NEW),
        (f"Hi\nOn Monday, Support wrote:\n> {OLD}\nthanks\n> More?\n{NEW}", f"Hi thanks > More? {NEW}"),
        (f"Hi<blockquote>{OLD}</blockquote>thanks<blockquote>More?</blockquote>{NEW}", f"Hi thanks {NEW}"),
        (f"<div>Hi</div>{GMAIL}<div>{NEW}</div></div>", f"Hi {NEW}"),
    ],
)
def test_a_reply_keeps_its_words_wherever_it_is_written(text, expected):
    assert stripped(text) == expected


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
        ("I&nbsp;can&#39;t, won&rsquo;t &amp; don&amp;#x27;t", "I can't, won't & don't"),
        ("a&lt;b &quot;caf&eacute;&quot;&#8212;re&shy;fund&hellip;", "a b cafe refund"),
    ],
)
def test_html_leaves_what_a_reader_would_see(html, expected):
    assert stripped(html) == expected


@pytest.mark.parametrize(
    "text",
    [
        "if a < b and c > d, or a<b and c>d, or i<p && q>0",
        "List<String> and Map<Label, Table> in <stdio.h>, from <ann@example.com> <3",
        "int *p = &total; q = &sum; AT&T; R&D",
        "Add a <script> tag, then <!-- and see",
        'It fails:\n```jsx\n<div id="app"><script>run()</script></div>\n```\nwith `<br>` too',
        "The manual says\n\n> Call close first.\n\nbut\n>>> close()\nfails",
        "On Windows, this is the code I wrote:\nprint(1)",
        "I called. On 3/1/2022 the bank wrote: no refund. I want one.",
        "My trip\nFrom: Paris\nTo: Rome\nwas charged twice",
        f"Subject: hello\nFrom: Ann\nDate: Monday\n\n{NEW}",
        f"See below\n---------- Forwarded message ---------\nFrom: Ann\nDate: Monday\nSubject: hello\n\n{NEW}",
        "10:02:11 INFO worker@host wrote 3 files:\na.txt\n-----\n<property><name>size</name></property>",
        "",
    ],
)
def test_other_texts_stay_as_they_are(text):
    assert stripped(text) == " ".join(text.split())


def test_the_tokenizer_cleans_each_text_by_itself_and_only_when_asked():
    texts = to_strings([f"<p>Hi</p>{TRAILS[0]}", "<blockquote>Old</blockquote>"])
    assert split_words(texts, 64, clean_mail=True)[0].to_list() == [[b"hi"], [b"old"]]
    assert b"password" in split_words(texts, 64)[0].to_list()[0]
