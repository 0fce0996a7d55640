"""Charts in a real browser."""

from playwright.sync_api import expect

LOG = "timestamp, utilization.gpu [%], temperature.gpu\n" + "".join(
    f"2026/01/05 09:00:{second:02}.000, {'[N/A]' if 20 < second < 40 else '80 %'}, 60\n"
    for second in range(60)
)


def test_the_charts_share_a_cursor_and_a_gap_has_no_value(page):
    page.goto("/")
    page.get_by_label("Evidence", exact=True).fill(LOG)
    page.get_by_role("button", name="Diagnose").click()
    activity, temperature = (page.locator(f"[data-quantity={q}]") for q in ("gpu-activity", "temperature"))  # fmt: skip
    plot = temperature.locator(".u-over")
    width = plot.bounding_box()["width"]
    for share, shown in ((0.15, "80%"), (0.5, "")):
        plot.hover(position={"x": width * share, "y": 20})
        expect(activity.locator(".u-value").last).to_have_text(shown)
        expect(temperature.locator(".u-value").last).to_have_text("60 °C")
