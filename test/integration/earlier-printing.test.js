import { testEarlierPrinting } from "../trace/earlier-printing.js";

testEarlierPrinting("sandbox");
testEarlierPrinting("native");
