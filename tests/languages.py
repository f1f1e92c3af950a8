"""Texts of three plain topics, which are football, cooking and money, in several languages and scripts."""

# ruff: noqa: E501, RUF001
import numpy as np

LANGUAGES = {
    "Chinese": (
        "",
        ["我觉得{}和{}都很重要，今天又说到了{}。", "关于{}，大家都在讨论{}和{}。", "昨天的{}不错，但是{}和{}有问题。"],
        "足球 比赛 球队 教练 进球 冠军 球员 裁判 体育场 守门员 联赛 球迷",
        "米饭 面条 饺子 厨房 蔬菜 鸡肉 酱油 豆腐 餐厅 红烧肉 辣椒 厨师",
        "银行 贷款 利率 股票 投资 信用卡 存款 基金 账户 汇率 保险 通货膨胀",
    ),
    "Thai": (
        "",
        ["วันนี้เราพูดถึง{}และ{}กับ{}", "ฉันคิดว่า{}สำคัญกว่า{}และ{}", "เมื่อวานมีข่าวเรื่อง{} {}และ{}"],
        "ฟุตบอล การแข่งขัน ทีม โค้ช ประตู แชมป์ นักเตะ กรรมการ สนามกีฬา ผู้รักษาประตู ลีก แฟนบอล",
        "ข้าว ก๋วยเตี๋ยว แกง ครัว ผัก ไก่ น้ำปลา เต้าหู้ ร้านอาหาร ต้มยำ พริก พ่อครัว",
        "ธนาคาร เงินกู้ ดอกเบี้ย หุ้น ลงทุน บัตรเครดิต เงินฝาก กองทุน บัญชี ภาษี ประกัน เงินเฟ้อ",
    ),
    "Hindi": (
        " ",
        ["आज हमने {} और {} के साथ {} की बात की।", "मुझे लगता है कि {} से {} और {} ज़रूरी हैं।", "कल {} पर खबर थी, फिर {} और {} पर।"],
        "फुटबॉल मैच टीम कोच गोल विजेता खिलाड़ी रेफरी स्टेडियम गोलकीपर प्रतियोगिता दर्शक",
        "चावल रोटी दाल रसोई सब्ज़ी पनीर मसाला हल्दी भोजनालय बिरयानी मिर्च रसोइया",
        "बैंक कर्ज़ ब्याज शेयर निवेश मुद्रा जमा पूंजी खाता बजट बीमा महंगाई",
    ),
    "German": (
        " ",
        ["Heute ging es um {} und {}, danach um {}.", "Ich finde {} wichtiger als {} oder {}.", "Gestern gab es Neues zu {}, {} und {}."],
        "Fußball Spiel Mannschaft Trainer Tore Meisterschaft Stürmer Schiedsrichter Stadion Torwart Bundesliga Elfmeter",
        "Reis Nudeln Suppe Küche Gemüse Hähnchen Soße Kartoffeln Gasthaus Braten Gewürze Rezepte",
        "Bank Kredite Zinsen Aktien Anleger Kreditkarte Sparbuch Fonds Konto Wechselkurs Versicherung Inflation",
    ),
}  # fmt: skip


def topic_words(language):
    return [topic.split() for topic in LANGUAGES[language][2:]]


def sentences(language, count=300, seed=0):
    """Every topic is put into the same sentences, so only its words tell it. Also gives each text's topic."""
    rng, topics, words = np.random.default_rng(seed), np.arange(count) % 3, topic_words(language)
    frames = rng.choice(LANGUAGES[language][1], count)
    return [
        frame.format(*rng.choice(words[topic], 3, False)) for frame, topic in zip(frames, topics, strict=True)
    ], topics


def phrases(language, length, count=300, seed=0, topics=True):
    """Words drawn at random: each text's from one topic, or without `topics` from all."""
    rng, words = np.random.default_rng(seed), topic_words(language)
    pools = words if topics else [np.concatenate(words)] * 3
    return [LANGUAGES[language][0].join(rng.choice(pools[n % 3], length, False)) for n in range(count)]
