"""A report open in Chromium, worked with real pointer events."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
FLAGS += ["disable-background-networking", "disable-component-update"]
# Where Plotly has drawn each marker, with the values that it was given. None of our own script has a say.
MARKERS = """
const plot = document.querySelector(`#${arguments[0]} .plot`);
const markers = plot.data.filter(one => one.mode === "markers" && one.x.length);
const groups = [...plot.querySelectorAll(".scatterlayer .points")].filter(one => one.children.length);
return markers.flatMap((one, number) => [...groups[number].children].map((marker, place) => {
  const { e, f } = marker.getScreenCTM();
  return [one.x[place], one.y[place], e, f];
}));
"""


@contextmanager
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("needs Chromium and its driver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    for flag in FLAGS + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Reader(driver)


class Reader:
    def __init__(self, driver):
        self.driver, self.run, self.send = driver, driver.execute_script, driver.execute_cdp_cmd

    def open(self, path, *, phone=False):
        width, height = (390, 800) if phone else (1366, 768)
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        self.send("Emulation.setDeviceMetricsOverride", screen)
        self.send("Emulation.setTouchEmulationEnabled", {"enabled": phone})
        self.driver.get(path.as_uri())
        return self.settled()

    def settled(self):
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: self.run("return document.body.ariaBusy") == "false")
        return self

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)", selector)

    def boxes(self, selector):
        """A row of left, top, right and bottom for each."""
        script = "return [...document.querySelectorAll(arguments[0])].map(one => one.getBoundingClientRect())"
        return np.array(
            [[box[side] for side in ("left", "top", "right", "bottom")] for box in self.run(script, selector)]
        )

    def centre(self, selector):
        return self.boxes(selector)[0].reshape(2, 2).mean(axis=0)

    def show(self, selector):
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector)

    def markers(self, figure):
        """A row for each: its x and y, then its place on the screen."""
        self.show(f"#{figure} .plot")
        return np.array(self.run(MARKERS, figure))

    def layout(self, figure):
        return self.run("return document.querySelector(arguments[0]).layout", f"#{figure} .plot")

    def mouse(self, kind, at, **more):
        self.send("Input.dispatchMouseEvent", {"type": f"mouse{kind}", "x": float(at[0]), "y": float(at[1]), **more})

    def point(self, at):
        """The name that the tooltip gives."""
        self.mouse("Moved", at)
        return "".join(self.texts("#tip:not([hidden]) b"))

    def click(self, at, times=1):
        self.mouse("Moved", at)
        for count in range(1, times + 1):
            for kind in ("Pressed", "Released"):
                self.mouse(kind, at, button="left", clickCount=count)
        self.settled()

    def press(self, selector):
        self.show(selector)
        self.click(self.centre(selector))

    def drag(self, start, end):
        self.mouse("Moved", start)
        self.mouse("Pressed", start, button="left", clickCount=1)
        for at in np.linspace(start, end, 3)[1:]:
            self.mouse("Moved", at, button="left", buttons=1)
        self.mouse("Released", end, button="left", clickCount=1)
        self.settled()

    def tap(self, at):
        for kind, points in [("touchStart", [{"x": float(at[0]), "y": float(at[1])}]), ("touchEnd", [])]:
            self.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self.settled()

    def select(self, figure, label, option):
        menu = self.driver.find_element(By.CSS_SELECTOR, f'[id="{figure}"] select[aria-label="{label}"]')
        Select(menu).select_by_visible_text(option)
        self.settled()
